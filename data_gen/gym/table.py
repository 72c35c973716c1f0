"""Environments that expose their transition table, stepped and solved as a batch."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from jaxtyping import Bool, Float, Int

from baselines.choice import categorical
from baselines.protocol import Situation
from data_gen.tasks.base import Outcome, Tasks


class Dynamics(NamedTuple):
    """One table or a stack of them. A terminal state leads to itself and pays nothing."""

    chance: Float[np.ndarray, "*table state action outcome"]
    successor: Int[np.ndarray, "*table state action outcome"]
    reward: Float[np.ndarray, "*table state action outcome"]
    terminal: Bool[np.ndarray, "*table state"]
    start: Float[np.ndarray, "*table state"]


def read_dynamics(env: gymnasium.Env) -> Dynamics | None:
    """Read the toy-text environments' `P`, if it is there and a state decides termination."""
    table, start = (getattr(env.unwrapped, n, None) for n in ("P", "initial_state_distrib"))
    seen, chosen = env.observation_space, env.action_space
    if not (isinstance(seen, Discrete) and isinstance(chosen, Discrete)):
        return None
    if table is None or start is None or seen.start or chosen.start:
        return None
    rows = [[table[s][a] for a in range(chosen.n)] for s in range(seen.n)]
    most = max(len(outcomes) for row in rows for outcomes in row)
    padded = [[[*each, *[(0, 0, 0, 0)] * (most - len(each))] for each in row] for row in rows]
    chance, arrival, reward, ends = np.moveaxis(np.array(padded, float), -1, 0)
    successor, live = arrival.astype(int), np.asarray(start) > 0

    for _ in range(seen.n):
        reached = successor[live][(chance[live] > 0) & (ends[live] == 0)]
        if live[reached].all():
            break
        live[reached] = True
    terminal = np.zeros_like(live)
    terminal[successor[live][(chance[live] > 0) & (ends[live] > 0)]] = True
    if (terminal & live).any():
        return None
    successor[terminal], reward[terminal] = np.flatnonzero(terminal)[:, None, None], 0
    return Dynamics(chance, successor, reward, terminal, np.asarray(start, float))


@dataclass
class TableTasks(Tasks):
    # Tasks that are alike share a table.
    tables: Dynamics
    which: Int[np.ndarray, " task"]
    horizon: int

    def __len__(self) -> int:
        return len(self.which)

    def reset(self, rng: np.random.Generator) -> None:
        self.state = categorical(self.tables.start[self.which], rng)

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return Situation(self.state, step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        tables, pair = self.tables, (self.which, self.state, action)
        outcome = (*pair, categorical(tables.chance[pair], rng))
        self.state = tables.successor[outcome]
        return self.state, tables.reward[outcome], tables.terminal[self.which, self.state]

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        return self.gaps[self.which, situation.step, situation.observation]

    def optimal_table(self) -> Bool[np.ndarray, "task step state action"]:
        return (self.gaps <= 1e-12 * np.abs(self.tables.reward).max())[self.which]

    @cached_property
    def gaps(self) -> Float[np.ndarray, "table step state action"]:
        """Backward induction over the listed outcomes, which are far fewer than the states."""
        chance, successor, reward, terminal, _ = self.tables
        gaps = np.empty((len(chance), self.horizon, *chance.shape[1:3]))
        values, table = np.zeros(terminal.shape), np.arange(len(chance))[:, None, None, None]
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
