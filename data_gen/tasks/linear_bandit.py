"""The DPT paper's linear bandit."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from jaxtyping import Float
from pydantic import Field, PositiveInt

from baselines.options import options
from baselines.priors.linear import LinearArms
from baselines.protocol import Problem, Spaces
from data_gen.tasks.bandits import bandits
from data_gen.tasks.base import Family, Noise
from data_gen.tasks.tabular import TabularTasks


@options
class LinearBandit(Family):
    """All tasks share their arms' features, which the model is not shown."""

    arms: Annotated[int, Field(ge=2)] = 10
    dimension: PositiveInt = 2
    noise: Noise = 0.3

    def features(self) -> Float[np.ndarray, "arm feature"]:
        # The legacy generator never changes, and this seed gives the paper's features.
        normals = np.random.RandomState(1234).standard_normal((self.arms, self.dimension))
        return normals / np.sqrt(self.dimension)

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((1,), self.arms, horizon=1, action_features=self.dimension)
        prior = LinearArms(1 / self.dimension, self.noise, features=self.features())
        return Problem(spaces, episodes or 200, prior, hidden_features=True)

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        features = self.features()
        theta = rng.normal(0, self.dimension**-0.5, (count, self.dimension))
        tasks = bandits(theta @ features.T, self.noise)
        return replace(tasks, action_features=np.tile(features, (count, 1, 1)))
