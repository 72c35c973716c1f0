"""Rivers drawn from a prior."""

from typing import Annotated, ClassVar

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

    exchangeable_actions: ClassVar[bool] = True

    states: Annotated[int, Field(ge=2)] = 6
    horizon: PositiveInt | None = 20
    # Subtracted from the chance of advancing.
    drag: Annotated[float, Field(ge=-0.2, le=0.3)] = 0.0
    # Added to the reward downstream.
    lure: Annotated[float, Field(ge=0, le=0.8)] = 0.0

    def prior(self) -> RiverPrior:
        return RiverPrior(self.states, self.drag, self.lure)

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((self.states,), 2, self.horizon)
        steps = spaces.period * (episodes or (50 if self.horizon else 1000))
        return Problem(spaces, steps, self.prior(), binary_rewards=True)

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        low, high = np.array(self.prior().reaches()).T[:, :, None]
        advance, slip, upstream_reward, downstream_reward = rng.uniform(
            low, high, (4, count, self.states)
        )
        upstream = rng.integers(2, size=(count, self.states))
        mdps = river_mdps(advance, slip, upstream_reward, downstream_reward, upstream)
        return TabularTasks(mdps, self.horizon, noise="bernoulli")
