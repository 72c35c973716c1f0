"""A bandit whose means wander and switch."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import Field

from baselines.compiling import njit
from baselines.options import options
from baselines.planning import Tables
from baselines.protocol import Problem, Situation, Spaces
from data_gen.tasks.bandits import bandits
from data_gen.tasks.base import Family, Noise, Outcome, Pulls, Tasks


@options
class DriftingBandit(Family):
    """Each arm's mean moves by itself after every pull, and is always uniform on [0, 1]."""

    exchangeable_actions: ClassVar[bool] = True

    arms: Annotated[int, Field(ge=2)] = 3
    # The standard deviation of a step of a random walk, which reflects at 0 and 1.
    drift: Annotated[float, Field(ge=0, le=1)] = 0.02
    # The chance that a mean is drawn anew instead.
    switch: Annotated[float, Field(ge=0, le=1)] = 0.02
    noise: Literal["bernoulli"] | Noise = "bernoulli"

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((1,), self.arms, horizon=1)
        binary = self.noise == "bernoulli"
        return Problem(spaces, episodes or 200, None, binary_rewards=binary, drifts=True)

    def sample(self, count: int, rng: np.random.Generator) -> "DriftingTasks":
        return DriftingTasks(self, rng.random((count, self.arms)))


class DriftingTasks(Tasks):
    def __init__(self, family: DriftingBandit, means: Float[np.ndarray, "task arm"]) -> None:
        # The stationary bandits that the next pull will meet.
        self.family = family
        self.coming = bandits(means, family.noise)

    def __len__(self) -> int:
        return len(self.coming)

    def reset(self, rng: np.random.Generator) -> None:
        self.coming.reset(rng)
        self.means = self.coming.mdps.rewards[:, 0]

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return self.coming.situation(step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        outcome = self.coming.step(action, rng)
        self.coming = bandits(self._path(self.means, 1, rng)[-1], self.family.noise)
        return outcome

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task arm"]:
        return self.means.max(axis=-1, keepdims=True) - self.means

    def tables(self) -> Tables:
        return self.coming.tables()

    def reward_range(self) -> list[float] | None:
        return self.coming.reward_range()

    def pull_block(self, start: int, size: int, rng: np.random.Generator) -> Pulls:
        path = self._path(self.means if start else self.coming.mdps.rewards[0], size, rng)
        self.means, noise = path[-1], self.family.noise
        return Pulls(np.zeros(size, int), path[:-1, 0], None if noise == "bernoulli" else noise)

    def _path(
        self, means: Float[np.ndarray, "task arm"], pulls: int, rng: np.random.Generator
    ) -> Float[np.ndarray, "pull+1 task arm"]:
        """Return the means now, and after each pull."""
        strides = self.family.drift * rng.standard_normal((pulls, means.size))
        switches, fresh = rng.random((2, *strides.shape))
        path = _walk(means.ravel(), strides, switches < self.family.switch, fresh)
        return path.reshape(-1, *means.shape)


@njit()
def _walk(
    start: Float[np.ndarray, " arm"],
    strides: Float[np.ndarray, "pull arm"],
    switches: Bool[np.ndarray, "pull arm"],
    fresh: Float[np.ndarray, "pull arm"],
) -> Float[np.ndarray, "pull+1 arm"]:
    path = np.empty((len(strides) + 1, len(start)))
    path[0] = start
    for pull, arm in np.ndindex(strides.shape):
        walked = 1 - abs(1 - (path[pull, arm] + strides[pull, arm]) % 2)
        path[pull + 1, arm] = fresh[pull, arm] if switches[pull, arm] else walked
    return path
