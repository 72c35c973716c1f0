"""Optimistic RL with certificates (Dann, Li, Wei and Brunskill 2019)."""

import math

import numpy as np

from baselines.options import options
from baselines.protocol import Problem
from baselines.tabular.bracket import BracketAgent, Widths
from baselines.tabular.confidence import ConfidenceBaseline
from baselines.tally import Tally


@options
class ORLC(ConfidenceBaseline):
    """Act on upper values, and announce bounds on the policy's value each episode."""

    def widths(self, problem: Problem, tally: Tally) -> Widths:
        """ψ = (1 + √(12·Var U))·φ + 45·S·H²·φ² + P̂(U − L)/H.

        φ = min(1, √(0.52/n·(1.4·ln ln max(n, e) + ln(26·S·A·(H + 1 + S)/δ)))).
        """
        _, states, actions = tally.counts.shape
        horizon = problem.spaces.period
        n = np.maximum(tally.counts, 1)
        union = math.log(26 * states * actions * (horizon + 1 + states) / self.delta)
        log_log = np.log(np.log(np.maximum(n, math.e)))
        phi = np.minimum(np.sqrt(0.52 / n * (1.4 * log_log + union)), 1)
        return Widths(
            constant=phi + 45 * states * horizon**2 * phi**2,
            spread=math.sqrt(12) * phi,
            root_mean_square_gap=np.zeros_like(n),
            mean_gap=np.full_like(n, 1 / horizon),
        )

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> BracketAgent:
        return BracketAgent(problem, tasks, rng, self.widths, self.bonus)
