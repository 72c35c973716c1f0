"""Confidence bounds. An arm has n pulls and mean reward μ̂, and this is pull t."""

import math
from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import NonNegativeFloat

from baselines.bandit.index import IndexAgent, Scores, independent_arms
from baselines.compiling import njit, vectorize
from baselines.options import options
from baselines.priors.base import BanditPrior
from baselines.protocol import Agent, Baseline, Problem
from baselines.ranges import Range, Ranges
from baselines.tally import Tally


@options
class UCB(Baseline):
    """The DPT paper's: pull each arm once, then maximise μ̂ + bonus/√n."""

    tuned_by_default: ClassVar[bool] = False

    # In units of the rewards' range.
    bonus: NonNegativeFloat = 1.0

    def ranges(self, problem: Problem) -> Ranges:
        return {"bonus": Range(low=0.1, high=1.6, mix=(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1))}

    def index(self, tally: Tally, time: float) -> Scores:
        return _upper_bound(tally.counts, tally.reward_sums, self.bonus)

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        def index(tally: Tally, time: float) -> Scores:
            return self.index(problem.in_unit_range(tally), time)

        return IndexAgent(problem, tasks, rng, index)


@options
class LCB(UCB):
    """The DPT paper's offline rule, μ̂ − bonus/√n. Online, it avoids exploring."""

    def index(self, tally: Tally, time: float) -> Scores:
        return tally.mean_rewards() - self.bonus / np.sqrt(np.maximum(tally.counts, 1))


@options
class UCB1(UCB):
    """Pull each arm once, then maximise μ̂ + bonus·√(2 ln t / n)."""

    tuned_by_default: ClassVar[bool] = True

    # As in RL²: start each arm with one success and one failure instead.
    pseudo_counts: bool = False
    # "asymptotic" has 1 + t ln²t for t, as in Lattimore and Szepesvári (2020).
    schedule: Literal["auer", "asymptotic"] = "auer"

    def ranges(self, problem: Problem) -> Ranges:
        mix = 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7, 1
        return {"bonus": Range(low=0.04, high=1, mix=mix)}

    def index(self, tally: Tally, time: float) -> Scores:
        level = time if self.schedule == "auer" else 1 + time * math.log(time) ** 2
        counts = tally.counts
        sums = tally.reward_sums
        if self.pseudo_counts:
            counts = counts + 2
            sums = sums + 1
        return _upper_bound(counts, sums, self.bonus * math.sqrt(2 * math.log(level)))


@options
class KLUCB(Baseline):
    """Maximise the largest mean q with n·KL(μ̂, q) ≤ ln t + c ln ln t."""

    c: NonNegativeFloat = 0.0

    def index(self, noise: float | None, tally: Tally, time: float) -> Scores:
        """Rewards are Gaussian with this standard deviation, or else Bernoulli."""
        level = math.log(time) + self.c * math.log(max(1, math.log(time)))
        if noise is not None:
            return _upper_bound(tally.counts, tally.reward_sums, noise * math.sqrt(2 * level))
        return _kl_bound(tally.counts, tally.reward_sums, level)

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        noise = problem.known.noise_scale()
        problem.require(noise is not None or problem.binary_rewards, "a known kind of noise")
        return IndexAgent(problem, tasks, rng, partial(self.index, noise))


@options
class BayesUCB(Baseline):
    """Maximise the posterior quantile of order 1 − 1/(t·(ln T)^c), for T pulls in all."""

    c: NonNegativeFloat = 0.0

    def index(self, prior: BanditPrior, pulls: int, tally: Tally, time: float) -> Scores:
        order = 1 - 1 / (time * max(math.log(pulls), 1) ** self.c)
        return prior.quantile(tally, order) if order > 0 else np.zeros_like(tally.counts)

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        prior = independent_arms(problem)
        return IndexAgent(problem, tasks, rng, partial(self.index, prior, problem.steps), prior)


@njit()
def _upper_bound(counts: Scores, sums: Scores, width: float) -> Scores:
    """μ̂ + width/√n, which is infinite for an arm that was never pulled."""
    bounds = np.empty(counts.shape)
    for arm, n in enumerate(counts.flat):
        bounds.flat[arm] = sums.flat[arm] / n + width / math.sqrt(n) if n else np.inf
    return bounds


@vectorize()
def _kl_bound(n: float, successes: float, level: float) -> float:
    """Solve n·kl(μ̂, q) = level for q ≥ μ̂, by Newton's method from above."""
    if n == 0:
        return np.inf
    p = successes / n
    limit = level / n
    if p >= 1 or limit <= 0:
        return p
    entropy = -(1 - p) * math.log(1 - p) - (p * math.log(p) if p > 0 else 0.0)
    # Two upper bounds: Pinsker's inequality, and dropping the term −p·ln q.
    q = min(p + math.sqrt(limit / 2), 1 - math.exp(-(limit + entropy) / (1 - p)), 1 - 1e-15)
    for _ in range(50):
        excess = -p * math.log(q) - (1 - p) * math.log(1 - q) - entropy - limit
        if excess < 1e-9:
            break
        q -= excess * q * (1 - q) / (q - p)
    return q
