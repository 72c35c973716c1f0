"""Bayesian exploration bonus (Kolter and Ng 2009)."""

from dataclasses import replace

import numpy as np
from pydantic import NonNegativeFloat

from baselines.options import options
from baselines.planning import MDPs
from baselines.protocol import Agent, Problem
from baselines.ranges import Range, Ranges
from baselines.tabular.bonus_planner import BonusModel, BonusPlanner
from baselines.tabular.conjugate import ConjugateBaseline
from baselines.tabular.planner import Discount, ModelPlanner
from baselines.tally import Tally


@options
class BEB(ConjugateBaseline):
    """Plan in the posterior-mean MDP, with a bonus of β/(1 + the Dirichlet total).

    Q(s, a) = r̄(s, a) + β/(1 + α₀ + n(s, a)) + γ·Σ P̄(s′ | s, a)·max Q(s′, ·), where the prior
    is worth α₀ visits.
    """

    # β, in units of the rewards' range. The paper's analysis has 2H².
    bonus: NonNegativeFloat = 1.0
    # Replan after every step of an episode. Without resets it always does.
    each_step: bool = False
    discount: Discount = None

    def ranges(self, problem: Problem) -> Ranges:
        bonus = Range(low=0.2, high=5, mix=(0, 0.1, 0.3, 0.6, 1, 2, 3, 5, 10))
        if self.is_large(problem):
            # Any concentration that is allowed would outweigh a short run's data.
            low = 0.003 if problem.ends_early else 0.03
            bonus = replace(bonus, low=low, high=100 * low)
            return {"bonus": bonus, "sharpness": Range(low=1, high=1000), **problem.discounts()}
        return {"bonus": bonus, **self.prior_ranges(), **problem.discounts()}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        belief = self.belief(problem)
        beta = self.bonus * problem.reward_span
        prior_total = belief.weight(problem.spaces.states)

        if self.is_large(problem):
            conjugate = self.conjugate(problem)
            sharpness = self.sharpness or 1

            def rewards_with_bonus(tally: Tally) -> np.ndarray:
                means = conjugate.rewards.mean(tally.scaled(sharpness))
                return means + beta / (1 + prior_total + tally.counts)

            sparse = BonusModel(rewards_with_bonus, prior_total / sharpness)
            planner = BonusPlanner(problem, tasks, rng, sparse, self.discount, self.each_step)
            planner.prior = problem.describe(belief)
            return planner

        def model(tally: Tally) -> MDPs:
            transitions, rewards = belief.mean(tally)
            return MDPs(transitions, rewards + beta / (1 + prior_total + tally.counts))

        # Refuse a prior that has no mean now, and not at the first step.
        model(Tally.empty(1, problem.spaces.states, problem.spaces.actions))
        agent = ModelPlanner(problem, tasks, rng, model, self.discount, self.each_step)
        agent.prior = problem.describe(belief)
        return agent
