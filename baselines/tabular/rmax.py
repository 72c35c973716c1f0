"""R-max (Brafman and Tennenholtz 2002)."""

import numpy as np
from pydantic import PositiveInt

from baselines.options import options
from baselines.protocol import Agent, Baseline, Problem
from baselines.ranges import Range, Ranges
from baselines.tabular.optimism import optimistic_planner
from baselines.tabular.planner import Discount


@options
class RMax(Baseline):
    """Value a pair at the most it could be until it has m visits, then freeze its model.

    Q(s, a) = Rmax/(1 − γ) while n(s, a) < m, and r̂ + γ·P̂·max Q from then on.
    """

    # m, the visits after which a pair is known.
    visits: PositiveInt = 16
    discount: Discount = None
    # Replan after every step of an episode. Without resets it always does.
    each_step: bool = False

    def ranges(self, problem: Problem) -> Ranges:
        mix = 1, 2, 4, 6, 10, 16, 25, 40, 80
        return {"visits": Range(low=1, high=81, whole=True, mix=mix), **problem.discounts()}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        return optimistic_planner(
            problem,
            tasks,
            rng,
            beta=0.0,
            known_after=self.visits,
            discount=self.discount,
            every_step=self.each_step,
            max_samples=self.visits,
        )
