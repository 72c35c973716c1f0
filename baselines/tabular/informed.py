"""Planners that know the family's prior, and explore less than PSRL does with it."""

from typing import Annotated

import numpy as np
from pydantic import Field

from baselines.options import options
from baselines.planning import MDPs
from baselines.priors.base import MDPPrior
from baselines.protocol import Agent, Baseline, Grid, Problem
from baselines.tabular.planner import ModelPlanner
from baselines.tally import Tally


@options
class SharpenedPSRL(Baseline):
    """Draw from the family's posterior, counting every observation several times."""

    sharpness: Annotated[float, Field(ge=1)] = 3.0

    def tuning_grid(self) -> Grid:
        return {"sharpness": (1.0, 1.5, 2.0, 3.0, 5.0, 10.0)}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        belief = _own_prior(problem)

        def model(tally: Tally) -> MDPs:
            return belief.sample(Tally(*(self.sharpness * totals for totals in tally)), rng)

        agent = ModelPlanner(problem, tasks, rng, model)
        agent.prior = problem.describe(belief)
        return agent


@options
class TruePriorGreedy(Baseline):
    """Plan in the mean of the family's posterior, or part of the way toward a draw."""

    # 0 is greedy, and 1 is PSRL.
    spread: Annotated[float, Field(ge=0, le=1)] = 0.0

    def tuning_grid(self) -> Grid:
        return {"spread": (0.0, 0.1, 0.2, 0.35, 0.5, 0.7)}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        belief = _own_prior(problem)

        def model(tally: Tally) -> MDPs:
            parts = zip(belief.mean(tally), belief.sample(tally, rng), strict=True)
            return MDPs(*(mean + self.spread * (draw - mean) for mean, draw in parts))

        agent = ModelPlanner(problem, tasks, rng, model)
        agent.prior = problem.describe(belief)
        return agent


def _own_prior(problem: Problem) -> MDPPrior:
    problem.require_mdp(episodic=True)
    problem.require(isinstance(problem.prior, MDPPrior), "a prior over transition tables")
    assert isinstance(problem.prior, MDPPrior)
    return problem.prior
