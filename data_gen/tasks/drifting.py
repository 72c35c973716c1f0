"""A bandit whose means wander and switch."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import Field

from baselines.options import options
from baselines.planning import Tables
from baselines.protocol import Problem, Situation, Spaces
from data_gen.tasks.bandits import bandits
from data_gen.tasks.base import Family, Noise, Outcome, Tasks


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
        self.family = family
        # The stationary bandits that the next pull will meet.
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
        self.coming = bandits(self._moved_means(rng), self.family.noise)
        return outcome

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task arm"]:
        return self.means.max(axis=-1, keepdims=True) - self.means

    def tables(self) -> Tables:
        return self.coming.tables()

    def reward_range(self) -> list[float] | None:
        return self.coming.reward_range()

    def _moved_means(self, rng: np.random.Generator) -> Float[np.ndarray, "task arm"]:
        shape = self.means.shape
        walked = self.means + self.family.drift * rng.standard_normal(shape)
        reflected = 1 - abs(1 - walked % 2)
        switches = rng.random(shape) < self.family.switch
        return np.where(switches, rng.random(shape), reflected)
