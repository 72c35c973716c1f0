"""Planners that know the family's prior, and explore less than PSRL does with it."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from baselines.options import options
from baselines.planning import MDPs
from baselines.priors.base import MDPPrior
from baselines.protocol import Agent, Baseline, Grid, Problem
from baselines.tabular.planner import EnsemblePlanner, ModelPlanner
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
            return belief.sample(tally.scaled(self.sharpness), rng)

        agent = ModelPlanner(problem, tasks, rng, model)
        agent.prior = problem.describe(belief)
        return agent


@options
class TruePriorGreedy(Baseline):
    """Act greedily on the mean of Q* over draws from the family's posterior."""

    # Planning in the posterior's mean MDP would instead redraw the unknowns at every move.
    draws: PositiveInt = 32
    each_step: bool = False

    def tuning_grid(self) -> Grid:
        return {"draws": (8, 32)}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        belief = _own_prior(problem)
        draw = partial(belief.sample, rng=rng)
        agent = EnsemblePlanner(problem, tasks, rng, draw, every_step=self.each_step)
        agent.prior, agent.draws, agent.combine = problem.describe(belief), self.draws, np.add
        return agent


def _own_prior(problem: Problem) -> MDPPrior:
    problem.require_mdp(episodic=True)
    problem.require(isinstance(problem.prior, MDPPrior), "a prior over transition tables")
    assert isinstance(problem.prior, MDPPrior)
    return problem.prior
