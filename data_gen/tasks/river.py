"""Rivers drawn from a prior."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from baselines.options import options
from baselines.priors.river import RiverPrior, river_mdps
from baselines.protocol import Problem, Spaces
from data_gen.tasks.base import Family
from data_gen.tasks.tabular import TabularTasks


@options
class River(Family):
    """RiverSwims with unknown currents, rewards and action labels."""

    states: Annotated[int, Field(ge=2)] = 6
    horizon: PositiveInt | None = 20

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((self.states,), 2, self.horizon)
        steps = spaces.period * (episodes or (50 if self.horizon else 1000))
        return Problem(spaces, steps, RiverPrior(self.states), binary_rewards=True)

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        low, high = np.array(RiverPrior(self.states).reaches()).T[:, :, None]
        advance, slip, upstream_reward, downstream_reward = rng.uniform(
            low, high, (4, count, self.states)
        )
        upstream = rng.integers(2, size=(count, self.states))
        mdps = river_mdps(advance, slip, upstream_reward, downstream_reward, upstream)
        return TabularTasks(mdps, self.horizon, noise="bernoulli")
