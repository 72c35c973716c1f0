"""The Gittins index policy (Gittins 1979)."""

from functools import partial
from typing import cast

import numpy as np

from baselines.bandit.calibration import bernoulli_table, gaussian_table, lookahead
from baselines.bandit.index import IndexAgent, Scores, independent_arms
from baselines.errors import InputError
from baselines.options import ProperShare, options
from baselines.priors.rewards import MIN_NOISE, GaussianRewards
from baselines.protocol import Agent, Baseline, Problem
from baselines.tally import Tally

# The tables take time that grows with the cube of their depth.
MAX_DEPTH = 2000
# A Gaussian table's memory grows with the number of pulls that the prior is worth.
MAX_PRIOR_PULLS = 100_000


@options
class Gittins(Baseline):
    """Pull the arm with the largest Gittins index for the pulls that are left."""

    # Use the discounted index instead, which is Bayes-optimal for a discounted sum.
    discount: ProperShare | None = None

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        belief = independent_arms(problem)
        pulls = problem.steps
        depth = pulls + lookahead(self.discount) if self.discount else pulls
        limit = 3 * MAX_DEPTH if self.discount else MAX_DEPTH
        if depth > limit:
            raise InputError(
                f"its table would look {depth:,} pulls ahead, and the limit is {limit:,}"
            )
        # Gaussian rewards need a Gaussian prior: its own, or the one with its moments.
        if belief.noise_scale() is not None:
            normal = cast(GaussianRewards, belief.over_arms().get("moment_matched", belief))
            if normal.noise**2 > MAX_PRIOR_PULLS * normal.variance:
                most = (MAX_PRIOR_PULLS * normal.variance) ** 0.5
                raise InputError(f"its table needs noise of at most {int(most):,}")
            index = partial(self.gaussian, normal, pulls)
            return IndexAgent(problem, tasks, rng, index, normal)
        return IndexAgent(problem, tasks, rng, partial(self.bernoulli, pulls), belief)

    def bernoulli(self, pulls: int, tally: Tally, time: int) -> Scores:
        knots, table = bernoulli_table(pulls, self.discount)
        state = (tally.counts * (tally.counts + 1) / 2 + tally.reward_sums).astype(int)
        # The table has only some numbers of pulls left, so interpolate between two of them.
        position = np.interp(pulls - time + 1, knots, np.arange(len(knots)))
        knot = int(position)
        share = position % 1
        low = table[knot].take(state).astype(float)
        if share == 0:
            return low
        return low + share * (table[knot + 1].take(state) - low)

    def gaussian(self, belief: GaussianRewards, pulls: int, tally: Tally, time: int) -> Scores:
        prior_pulls = max(belief.noise, MIN_NOISE) ** 2 / belief.variance
        table = gaussian_table(prior_pulls, pulls, self.discount)
        column = 0 if self.discount else pulls - time
        bonus = table[:, column].take(tally.counts.astype(int))
        mean, variance = belief.posterior(tally)
        return mean + np.sqrt(variance) * bonus
