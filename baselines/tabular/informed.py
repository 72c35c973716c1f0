"""Planners that know the family's prior, and explore less than PSRL does with it."""

from typing import Literal

import numpy as np
from pydantic import PositiveInt

from baselines.options import Sharpness, options
from baselines.planning import MDPs
from baselines.priors.base import MDPPrior
from baselines.priors.river import RiverPrior
from baselines.protocol import Agent, Baseline, PriorFactory, Problem
from baselines.ranges import Range, Ranges
from baselines.sample_agent import SAMPLE, SampleAgent
from baselines.tabular.planner import EnsemblePlanner, ModelPlanner
from baselines.tally import Tally


@options
class InformedBaseline(Baseline):
    # By default the family's own. A RiverSwim's is the instance itself, which leaves nothing
    # to learn; "river" gives the agent what a model that trained on rivers knows. A "sample"
    # of the family's tasks is the default where nobody wrote its prior down.
    prior: Literal["river", "sample"] | PriorFactory | None = None

    def uses_sample(self, problem: Problem) -> bool:
        return self.prior == SAMPLE or (self.prior is None and problem.prior is None)

    def belief(self, problem: Problem) -> MDPPrior:
        problem.require_mdp()
        if callable(self.prior):
            return self.prior(problem)
        if self.prior == "river":
            river = RiverPrior(problem.spaces.states)
            problem.require(river.allows(problem.known), "a river with rewards in [0, 1]")
            return river
        return problem.require_prior(MDPPrior, "a prior over transition tables")


@options
class SharpenedPSRL(InformedBaseline):
    """Draw from the family's posterior, counting every observation several times."""

    sharpness: Sharpness = 3.0
    each_step: bool = False

    def ranges(self, problem: Problem) -> Ranges:
        return {"sharpness": Range(low=1, high=16, mix=(1, 1.5, 2, 3, 5, 10))}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp(episodic=not self.uses_sample(problem))
        if self.uses_sample(problem):
            return SampleAgent(
                problem, tasks, rng, sharpness=self.sharpness, every_step=self.each_step
            )
        belief = self.belief(problem)

        def model(tally: Tally) -> MDPs:
            return belief.sample(tally.scaled(self.sharpness), rng)

        agent = ModelPlanner(problem, tasks, rng, model, every_step=self.each_step)
        agent.prior = problem.describe(belief)
        return agent


@options
class TruePriorGreedy(InformedBaseline):
    """Act greedily on the mean of Q* over draws from the family's posterior."""

    # Planning in the posterior's mean MDP would instead redraw the unknowns at every move.
    draws: PositiveInt = 32
    each_step: bool = False

    def ranges(self, problem: Problem) -> Ranges:
        return {"draws": (8, 32)}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        if self.uses_sample(problem):
            every_step = self.each_step or not problem.spaces.horizon
            return SampleAgent(problem, tasks, rng, self.draws, every_step=every_step)
        problem.require_mdp(episodic=True)
        belief = self.belief(problem)
        return EnsemblePlanner(problem, tasks, rng, belief, self.draws, np.add, self.each_step)
