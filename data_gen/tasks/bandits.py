"""Bandits whose means are uniform on [0, 1]."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from baselines.options import options
from baselines.planning import MDPs
from baselines.priors.rewards import BetaRewards, UniformGaussianRewards
from baselines.protocol import Problem, Spaces
from data_gen.tasks.base import Family
from data_gen.tasks.tabular import TabularTasks


@options
class BernoulliBandit(Family):
    """Arms with uniform means and rewards of 0 or 1."""

    arms: Annotated[int, Field(ge=2)] = 5

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((1,), self.arms, horizon=1)
        return Problem(spaces, episodes or 100, BetaRewards(), binary_rewards=True)

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        return _uniform_bandits(count, self.arms, "bernoulli", rng)


@options
class GaussianBandit(Family):
    """The DPT paper's bandit: uniform means and Gaussian noise."""

    arms: Annotated[int, Field(ge=2)] = 5
    # A standard deviation.
    noise: NonNegativeFloat = 0.3

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((1,), self.arms, horizon=1)
        return Problem(spaces, episodes or 500, UniformGaussianRewards(self.noise))

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        return _uniform_bandits(count, self.arms, self.noise, rng)


def _uniform_bandits(
    count: int, arms: int, noise: Literal["bernoulli"] | float, rng: np.random.Generator
) -> TabularTasks:
    mdps = MDPs(np.ones((count, 1, arms, 1)), rng.random((count, 1, arms)))
    return TabularTasks(mdps, horizon=1, noise=noise)
