"""Bandits with independent arms."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from jaxtyping import Float
from pydantic import Field

from baselines.options import options
from baselines.planning import MDPs
from baselines.priors.rewards import BetaRewards, GaussianRewards, UniformGaussianRewards
from baselines.protocol import Problem, Spaces
from data_gen.tasks.base import Family, Noise
from data_gen.tasks.tabular import TabularTasks


@options
class BernoulliBandit(Family):
    """Arms with uniform means and rewards of 0 or 1."""

    exchangeable_actions: ClassVar[bool] = True

    arms: Annotated[int, Field(ge=2)] = 5

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((1,), self.arms, horizon=1)
        return Problem(spaces, episodes or 100, BetaRewards(), binary_rewards=True)

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        return bandits(rng.random((count, self.arms)), "bernoulli")


@options
class GaussianBandit(Family):
    """The DPT paper's bandit: uniform means and Gaussian noise."""

    exchangeable_actions: ClassVar[bool] = True

    arms: Annotated[int, Field(ge=2)] = 5
    noise: Noise = 0.3
    # Added to every mean.
    offset: Annotated[float, Field(ge=-100, le=100)] = 0.0

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((1,), self.arms, horizon=1)
        prior = UniformGaussianRewards(self.noise, self.offset)
        return Problem(spaces, episodes or 500, prior, self.offset + 1, min_reward=self.offset)

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        return bandits(self.offset + rng.random((count, self.arms)), self.noise)


@options
class NormalBandit(Family):
    """Russo and Van Roy's bandit: standard normal means and Gaussian noise."""

    exchangeable_actions: ClassVar[bool] = True

    arms: Annotated[int, Field(ge=2)] = 10
    noise: Noise = 1.0

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((1,), self.arms, horizon=1)
        return Problem(spaces, episodes or 1000, GaussianRewards(0.0, 1.0, self.noise))

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        return bandits(rng.standard_normal((count, self.arms)), self.noise)


def bandits(
    means: Float[np.ndarray, "task arm"], noise: Literal["bernoulli"] | float
) -> TabularTasks:
    mdps = MDPs(np.ones((len(means), 1, means.shape[1], 1)), means[:, None])
    return TabularTasks(mdps, horizon=1, noise=noise)
