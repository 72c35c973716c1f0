"""Model-based interval estimation with an exploration bonus (Strehl and Littman 2008)."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from baselines.errors import InputError
from baselines.options import ProperShare, options
from baselines.protocol import Agent, Baseline, Problem
from baselines.ranges import Range, Ranges
from baselines.tabular.optimism import optimistic_planner
from baselines.tabular.planner import Discount, planning_discount


@options
class MBIEEB(Baseline):
    """Act greedily on Q = r̂ + β/√n + γ·P̂·max Q."""

    # C in β = C·(Rmax − Rmin), or "theory" for the β of the PAC analysis.
    bonus: NonNegativeFloat | Literal["theory"] = 0.1
    discount: Discount = None
    # Without resets it always replans at every step.
    update: Literal["episode", "step"] = "episode"
    # The analysis's m: only each pair's first m samples are kept. By default, all are.
    max_samples: PositiveInt | None = None
    # Rmax; by default the family's. A lower one makes untried pairs less tempting.
    max_reward: float | None = None
    # The failure probability in the theoretical β.
    delta: ProperShare = 0.05

    def ranges(self, problem: Problem) -> Ranges:
        if self.bonus == "theory":
            # The guarantee is for the family's Rmax, and for the discount that was asked for.
            return {}
        bonus = Range(
            low=0.03, high=0.75, mix=(0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.6)
        )
        origin = problem.reward_origin
        unit = problem.max_reward - origin
        top = Range(low=0.25, high=1, origin=origin, unit=unit)
        if problem.ends_early:
            # An unexplored pair is then rarely worth Rmax at every step.
            bonus = Range(low=0.003, high=0.3, mix=(0, 0.003, 0.01, 0.03, 0.1, 0.3))
            top = replace(top, low=0.01, mix=(0.01, 0.1, None))
        ranges: Ranges = {"bonus": bonus}
        if unit:
            ranges["max_reward"] = top
        return ranges | problem.discounts()

    def beta(self, problem: Problem) -> float:
        """Return β. In theory it is Rmax/(1 − γ)·√(½ ln(2·S·A·m/δ)), with H for
        1/(1 − γ) when planning to a horizon."""
        if self.bonus != "theory":
            return self.bonus * problem.reward_span
        spaces = problem.spaces
        discount = planning_discount(problem, self.discount)
        lookahead = spaces.period if discount == 1 else 1 / (1 - discount)
        samples = spaces.states * spaces.actions * (self.max_samples or problem.steps)
        confidence = math.sqrt(0.5 * math.log(2 * samples / self.delta))
        return problem.reward_span * lookahead * confidence

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        if self.max_reward is not None:
            if self.max_reward <= problem.min_reward:
                raise InputError(f"its max_reward must exceed Rmin, {problem.min_reward:g}")
            if self.bonus == "theory" and self.max_reward < problem.max_reward:
                raise InputError(
                    f"bonus=theory needs a max_reward of at least {problem.max_reward:g}, "
                    "the family's Rmax; set max_reward to none"
                )
            problem = replace(problem, max_reward=self.max_reward)
        return optimistic_planner(
            problem,
            tasks,
            rng,
            beta=self.beta(problem),
            known_after=1,
            discount=self.discount,
            every_step=self.update == "step",
            max_samples=self.max_samples,
        )
