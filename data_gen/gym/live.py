"""Environments that no table can stand in for, which are stepped one by one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim
from jaxtyping import Bool, Float, Int

from baselines.errors import InputError
from baselines.planning import Tables
from baselines.protocol import Situation
from data_gen.gym.checked import Checked, reset_all, step_all
from data_gen.gym.table import TableTasks
from data_gen.gym.views import Cells, View
from data_gen.tasks.base import Outcome, Tasks

BLACK_BOX = "task.black_box=true runs it without that assumption"
ANY_REWARDS = "task.any_rewards=true runs it without that assumption"


@dataclass
class LiveTasks(Tasks):
    """An ended environment is never stepped, and only `reset` resets one."""

    envs: list[Checked]
    view: View

    def __len__(self) -> int:
        return len(self.envs)

    def reset(self, rng: np.random.Generator) -> None:
        self.state = self.view.show(_reset(self.envs, rng))
        self.live = np.arange(len(self))
        self.blank = self.view.ended(len(self))

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return Situation(self.state, step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        live = self.live
        count = len(self.envs)
        arrival = self.blank.copy()
        reward = np.zeros(count)
        terminated = np.zeros(count, bool)
        truncated = np.zeros(count, bool)
        self.state = arrival
        self.truncated = truncated
        if not len(live):
            return arrival, reward, terminated
        envs = [self.envs[task] for task in live.tolist()]
        seen, reward[live], terminated[live], truncated[live] = _step(envs, action[live])
        arrival[live] = self.view.show(seen)
        ended = terminated | truncated
        if np.count_nonzero(ended):
            self.live = live[~ended[live]]
            self.state = arrival.copy()
            self.state[ended] = self.blank[0]
            if isinstance(self.view, Cells):
                # An episode can end in a cell in which others go on.
                arrival[terminated] = self.blank[0]
        return arrival, reward, terminated

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        return np.full((len(self), flatdim(self.envs[0].action_space)), np.nan)


@dataclass
class LiveBandits(LiveTasks):
    """Each pull is an episode. An environment is seeded once, and so keeps its arms."""

    binary: bool
    seeded: bool = False

    def reset(self, rng: np.random.Generator) -> None:
        _reset(self.envs, None if self.seeded else rng)
        self.state = np.zeros(len(self), int)
        self.seeded = True

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        _, reward, terminated, truncated = _step(self.envs, action, self.binary)
        if not (terminated | truncated).all():
            raise InputError(
                f"{self.envs[0].name} seemed a bandit, but an episode went on after its first "
                f"step; {BLACK_BOX}"
            )
        return self.state, reward, np.zeros(len(self), bool)


@dataclass
class NoisyTasks(TableTasks):
    """The table lists mean rewards. It gives the gaps, and the environments are played."""

    envs: list[Checked]
    binary: bool

    def reset(self, rng: np.random.Generator) -> None:
        self.state = self._numbered(_reset(self.envs, rng))

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        tables = self.dynamics
        reward = np.zeros(len(self))
        live = np.flatnonzero(~tables.terminal[self.which, self.state])
        if len(live):
            which = self.which[live]
            envs = [self.envs[task] for task in live]
            seen, reward[live], terminated, _ = _step(envs, action[live], self.binary)
            pair = (which, self.state[live], action[live])
            arrival = self._numbered(seen)
            listed = (tables.successor[pair] == arrival[:, None]) & (tables.chance[pair] > 0)
            agrees = self._is_bandit | (terminated == tables.terminal[which, arrival])
            if not (listed.any(axis=-1) & agrees).all():
                raise InputError(f"{envs[0].name} stopped following its table; {BLACK_BOX}")
            self.state = self.state.copy()
            self.state[live] = arrival
        return self.state, reward, tables.terminal[self.which, self.state]

    def tables(self) -> Tables | None:
        """The table does not say how noisy the rewards are, unless they are 0 or 1."""
        listed = super().tables()
        if listed is None or not self.binary:
            return None
        return listed._replace(variances=listed.rewards * (1 - listed.rewards))

    @property
    def _is_bandit(self) -> bool:
        return self.horizon == self.dynamics.start.shape[1] == 1

    def _numbered(self, seen: Sequence[int]) -> Int[np.ndarray, " task"]:
        # A bandit's table keeps only its one state.
        return np.zeros(len(seen), int) if self._is_bandit else np.array(seen)


def _reset(envs: Sequence[Checked], rng: np.random.Generator | None) -> list[Any]:
    seeds = rng.integers(2**63, size=len(envs)).tolist() if rng else [None] * len(envs)
    return reset_all(envs, seeds)


def _step(
    envs: Sequence[Checked], action: Int[np.ndarray, " task"], binary: bool = False
) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
    actions: Any = envs[0].action_space
    outcome = step_all(envs, (actions.start + action).tolist())
    others = set(outcome[1].tolist()) - {0, 1} if binary else set()
    if others:
        raise InputError(
            f"{envs[0].name} seemed to pay only 0 or 1, and then paid {min(others):g}; "
            f"{ANY_REWARDS}"
        )
    return outcome
