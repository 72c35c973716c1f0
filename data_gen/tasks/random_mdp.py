"""The random MDPs of RL² (Duan et al. 2016)."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from baselines.options import options
from baselines.planning import MDPs
from baselines.priors.dirichlet import DirichletPrior
from baselines.priors.rewards import GaussianRewards
from baselines.protocol import Problem, Spaces
from data_gen.tasks.base import Family, Noise
from data_gen.tasks.tabular import TabularTasks


@options
class RandomMDP(Family):
    """Flat Dirichlet transitions, and N(1, 1) mean rewards with Gaussian noise."""

    exchangeable_actions: ClassVar[bool] = True

    states: Annotated[int, Field(ge=2)] = 10
    actions: Annotated[int, Field(ge=2)] = 5
    horizon: PositiveInt | None = 10
    noise: Noise = 1.0

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((self.states,), self.actions, self.horizon)
        steps = spaces.period * (episodes or (50 if self.horizon else 500))
        prior = DirichletPrior(1.0, GaussianRewards(1.0, 1.0, self.noise))
        # Rewards are unbounded; this is two standard deviations above the prior mean.
        return Problem(spaces, steps, prior, max_reward=3.0)

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        shape = (count, self.states, self.actions)
        mdps = MDPs(rng.dirichlet(np.ones(self.states), shape), rng.normal(1, 1, shape))
        return TabularTasks(mdps, self.horizon, self.noise)
