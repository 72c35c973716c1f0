"""R-max (Brafman and Tennenholtz 2002)."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from baselines.options import options
from baselines.protocol import Agent, Baseline, Problem
from baselines.ranges import Range, Ranges
from baselines.tabular.optimism import optimistic_mdps
from baselines.tabular.planner import ModelPlanner


@options
class RMax(Baseline):
    """Value a pair at the most it could be until it has m visits, then freeze its model."""

    # m.
    visits: PositiveInt = 16
    # By default, episodic tasks are planned to their horizon, and others with γ = 0.95.
    discount: Annotated[float, Field(ge=0, lt=1)] | None = None

    def ranges(self, problem: Problem) -> Ranges:
        mix = 1, 2, 4, 6, 10, 16, 25, 40, 80
        return {"visits": Range(low=1, high=81, whole=True, mix=mix), **problem.discounts()}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        model = partial(
            optimistic_mdps, beta=0.0, max_reward=problem.max_reward, known_after=self.visits
        )
        return ModelPlanner(problem, tasks, rng, model, self.discount, max_samples=self.visits)
