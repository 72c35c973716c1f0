"""EULER (Zanette and Brunskill 2019) and StrongEuler (Simchowitz and Jamieson 2019)."""

import numpy as np

from baselines.options import options
from baselines.protocol import Problem
from baselines.tabular.bracket import BracketAgent, Widths
from baselines.tabular.confidence import ConfidenceBaseline
from baselines.tally import Tally


@options
class Euler(ConfidenceBaseline):
    """Empirical Bernstein bonuses, widened by the gap between upper and lower values."""

    # StrongEuler: log factors that grow with a pair's count, and one more bonus, which
    # makes every single backup optimistic.
    strong: bool = False

    def widths(self, problem: Problem, tally: Tally) -> Widths:
        """The bonus is √(2L/n)·(sd r + sd U + rms(U − L)), plus terms of order L/n.

        L is the paper's log factor, and n is the pair's count.
        """
        _, states, actions = tally.counts.shape
        horizon = problem.spaces.period
        n = np.maximum(tally.counts, 1)
        n_less_one = np.maximum(tally.counts - 1, 1)
        variance = np.maximum(tally.reward_squares / n - tally.mean_rewards() ** 2, 0)
        reward_spread = np.sqrt(variance)
        if self.strong:
            log = 2 * np.log(10 * (states * actions * horizon) ** 2 * n / self.delta)
            rate = np.sqrt(2 * log / n)
            reward = np.minimum(rate * reward_spread + 8 * log / (3 * n_less_one), 1)
            transition = 8 * horizon * log / (3 * n_less_one)
            correction = 8 * states * horizon * log / (3 * n)
            on_gap = rate + np.sqrt(states * log / n)
        else:
            log = np.log(4 * states * actions * problem.steps / (self.delta / 7))
            rate = np.sqrt(2 * log / n)
            on_gap = rate
            reward = rate * reward_spread + 7 * log / (3 * n_less_one)
            transition = horizon * log / (3 * n_less_one)
            # (4J + Bp)/n, with J = H·log/3 and Bp = H·√(2·log).
            correction = horizon * (4 * log / 3 + np.sqrt(2 * log)) / n
        return Widths(
            constant=reward + transition + correction,
            spread=rate,
            root_mean_square_gap=on_gap,
            mean_gap=np.zeros_like(n),
        )

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> BracketAgent:
        return BracketAgent(
            problem, tasks, rng, self.widths, self.bonus, lower_uses_own_spread=not self.strong
        )
