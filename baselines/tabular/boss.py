"""Best of sampled set (Asmuth et al. 2009)."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from baselines.options import options
from baselines.protocol import Agent, Baseline, Problem
from baselines.ranges import Range, Ranges
from baselines.tabular.planner import Discount
from baselines.tabular.sampled_planner import SampledPlanner
from baselines.tabular.uncertainty import Pairs, Posterior
from baselines.tally import Tally


@options
class BOSS(Baseline):
    """Plan as if each state could choose among K posterior draws, until a pair is known."""

    # K.
    draws: PositiveInt = 5
    # B: it draws again whenever a pair's count reaches this.
    visits: PositiveInt = 1
    # Also draw again at 2B, 4B, …. The paper does not, so it can follow a bad draw for ever.
    doubling: bool = True
    # The prior's weight in visits, for transitions (the Dirichlet total) and for rewards.
    prior_visits: PositiveFloat = 0.01
    # How many successors a draw may add to those that a pair has led to.
    atoms: PositiveInt = 8
    discount: Discount = None
    # Draw again within an episode, as the paper does. Without resets it always does.
    each_step: bool = True

    def ranges(self, problem: Problem) -> Ranges:
        return {
            "draws": Range(low=4, high=16, whole=True, most=16),
            "visits": Range(low=1, high=9, whole=True),
            "prior_visits": Range(low=1e-5, high=0.1),
            **problem.discounts(),
        }

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        belief = Posterior(problem, self.prior_visits)

        def rewards(tally: Tally) -> Pairs:
            # Student's tails would let one wild draw among thousands decide the plan.
            mean, scale = belief.rewards(tally)
            return belief.in_rewards(mean + scale * rng.standard_normal(mean.shape))

        agent = SampledPlanner(
            problem,
            tasks,
            rng,
            rewards,
            self.prior_visits,
            self.atoms,
            self.draws,
            self.visits,
            discount=self.discount,
            every_step=self.each_step,
            doubling=self.doubling,
        )
        agent.prior = str(belief)
        return agent
