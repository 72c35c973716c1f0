"""Environments that expose their transition table, stepped and solved as a batch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete
from jaxtyping import Bool, Float, Int

from baselines.choice import categorical
from baselines.errors import InputError
from baselines.planning import Tables
from baselines.protocol import Situation
from data_gen.gym.checked import Checked
from data_gen.tasks.base import Outcome, Tasks


class Dynamics(NamedTuple):
    """One table or a stack of them. A terminal state leads to itself and pays nothing."""

    chance: Float[np.ndarray, "*table state action outcome"]
    successor: Int[np.ndarray, "*table state action outcome"]
    reward: Float[np.ndarray, "*table state action outcome"]
    terminal: Bool[np.ndarray, "*table state"]
    start: Float[np.ndarray, "*table state"]

    def possible(self) -> Bool[np.ndarray, "state action outcome"]:
        """Mark the outcomes that an episode of one table can meet."""
        ends = self.terminal[self.successor]
        live = _reached(self.chance, self.successor, ends, self.start)
        return live[:, None, None] & (self.chance > 0)


class NoTable(Exception):
    """Says why an environment's table cannot be used."""


def read_dynamics(env: Checked, is_bandit: bool) -> Dynamics:
    """Read a `P` like the toy-text environments', in which a state decides termination."""
    inner: Any = env.unwrapped
    seen = env.observation_space
    chosen = env.action_space
    assert isinstance(chosen, Discrete)
    if not isinstance(seen, Discrete) or seen.start or chosen.start:
        raise NoTable("its states and actions are not numbered from 0")
    try:
        rows = [[inner.P[s][a] for a in range(chosen.n)] for s in range(seen.n)]
        most = max(len(outcomes) for row in rows for outcomes in row)
        padded = [[[*o, *[(0, 0, 0, 0)] * (most - len(o))] for o in row] for row in rows]
        chance, arrival, reward, ends = np.moveaxis(np.array(padded, float), -1, 0)
        start = np.asarray(inner.initial_state_distrib, float).reshape(seen.n)
    except (TypeError, ValueError, LookupError):
        raise NoTable(
            "its P does not list (chance, next state, reward, terminated) "
            "for every state and action, with a chance of starting in each state"
        ) from None
    if not np.isfinite(reward).all():
        wrong = reward[~np.isfinite(reward)][0]
        raise InputError(f"{env.name} lists the reward {wrong}, which is no finite number")
    if not np.isin(arrival, np.arange(seen.n)).all():
        raise NoTable("its P leads to a state that is not in its observation space")
    successor = arrival.astype(int)
    ends = ends > 0
    live = _reached(chance, successor, ends, start)
    totals = np.append(chance[live].sum(axis=-1), start.sum())
    if not (np.abs(totals - 1).max() < 1e-5 and min(chance.min(), start.min()) >= 0):
        raise NoTable("its chances do not sum to one")
    if is_bandit:
        only = [start.argmax()]
        return Dynamics(
            chance[only], 0 * successor[only], reward[only], np.zeros(1, bool), np.ones(1)
        )

    terminal = np.zeros_like(live)
    terminal[successor[live][(chance[live] > 0) & ends[live]]] = True
    if (terminal & live).any():
        state = (terminal & live).argmax()
        raise NoTable(f"some episodes end in state {state}, and others go on from it")
    successor[terminal] = np.flatnonzero(terminal)[:, None, None]
    reward[terminal] = 0
    return Dynamics(chance, successor, reward, terminal, start)


def _reached(
    chance: np.ndarray, successor: np.ndarray, ends: np.ndarray, start: np.ndarray
) -> Bool[np.ndarray, " state"]:
    """Mark the states in which an agent may have to choose."""
    live = start > 0
    while True:
        onward = successor[live][(chance[live] > 0) & ~ends[live]]
        if live[onward].all():
            return live
        live[onward] = True


@dataclass
class TableTasks(Tasks):
    # Tasks that are alike share a table.
    dynamics: Dynamics
    which: Int[np.ndarray, " task"]
    horizon: int

    def __len__(self) -> int:
        return len(self.which)

    def reset(self, rng: np.random.Generator) -> None:
        self.state = categorical(self.dynamics.start[self.which], rng)

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return Situation(self.state, step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        tables = self.dynamics
        pair = (self.which, self.state, action)
        outcome = (*pair, categorical(tables.chance[pair], rng))
        self.state = tables.successor[outcome]
        return self.state, tables.reward[outcome], tables.terminal[self.which, self.state]

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        return self.gaps[self.which, situation.step, situation.observation]

    def optimal_table(self) -> Bool[np.ndarray, "task step state action"]:
        return (self.gaps <= 1e-12 * np.abs(self.dynamics.reward).max())[self.which]

    def tables(self) -> Tables | None:
        chance, successor, reward, terminal, _ = self.dynamics
        transitions = np.zeros((*chance.shape[:3], terminal.shape[1]))
        np.add.at(transitions, (*np.indices(chance.shape)[:3], successor), chance)
        # A state that no episode reaches may list no outcomes.
        missing = (1 - transitions.sum(axis=-1, keepdims=True)).clip(0)
        transitions += missing * np.eye(terminal.shape[1])[:, None]
        means = (chance * reward).sum(axis=-1)
        variances = (chance * (reward - means[..., None]) ** 2).sum(axis=-1)
        return Tables(transitions[self.which], means[self.which], variances[self.which])

    @cached_property
    def gaps(self) -> Float[np.ndarray, "table step state action"]:
        """Backward induction over the listed outcomes, which are far fewer than the states."""
        chance, successor, reward, terminal, _ = self.dynamics
        gaps = np.empty((len(chance), self.horizon, *chance.shape[1:3]))
        values = np.zeros(terminal.shape)
        table = np.arange(len(chance))[:, None, None, None]
        for step in reversed(range(self.horizon)):
            q = np.einsum("tsao,tsao->tsa", chance, reward + values[table, successor])
            values = q.max(axis=-1)
            gaps[:, step] = values[..., None] - q
        return gaps


def stack(tables: list[Dynamics]) -> Dynamics:
    most = max(table.chance.shape[-1] for table in tables)

    def widened(part: np.ndarray) -> np.ndarray:
        missing = most - part.shape[-1] if part.ndim == 3 else 0
        return np.pad(part, ((0, 0), (0, 0), (missing, 0))) if missing else part

    return Dynamics(
        *(np.stack(list(map(widened, parts))) for parts in zip(*tables, strict=True))
    )
