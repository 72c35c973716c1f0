"""Thompson sampling (Thompson 1933), and two variants that explore less."""

from functools import partial, reduce
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from baselines.bandit.index import IndexAgent, Scores, arm_prior
from baselines.errors import InputError
from baselines.options import Sharpness, options
from baselines.priors.base import RewardPrior
from baselines.protocol import Agent, Baseline, PriorFactory, Problem
from baselines.ranges import Range, Ranges
from baselines.sample_agent import SAMPLE, SampleAgent
from baselines.tally import Tally


@options
class Thompson(Baseline):
    """Pull the best arm of one posterior draw.

    a = argmaxₐ θₐ, with θ ~ P(θ | history).
    """

    # The DPT paper's priors: "moment_matched" has N(1/2, 1/12) for U[0, 1], and
    # "per_arm" gives each arm of a linear bandit its own N(0, 1). "sample" weighs a sample
    # of the family's tasks.
    prior: Literal["family", "moment_matched", "per_arm", "sample"] | PriorFactory = "family"

    def draw(
        self, belief: RewardPrior, rng: np.random.Generator, tally: Tally, time: float
    ) -> Scores:
        return belief.sample(tally, rng)

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_bandit()
        if self.prior == SAMPLE:
            return self.on_sample(problem, tasks, rng)
        belief = self._belief(problem)
        return IndexAgent(problem, tasks, rng, partial(self.draw, belief, rng), belief)

    def on_sample(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        return SampleAgent(problem, tasks, rng)

    def _belief(self, problem: Problem) -> RewardPrior:
        if callable(self.prior):
            return self.prior(problem)
        if belief := arm_prior(problem).over_arms().get(self.prior):
            return belief
        needs = {
            "family": "a prior over fixed arms",
            "moment_matched": "uniform means and Gaussian rewards",
            "per_arm": "a linear bandit with fixed arms",
        }
        raise InputError(f"with prior={self.prior} it needs {needs[self.prior]}")


@options
class SharpenedThompson(Thompson):
    """Draw from a posterior that counts every observation several times."""

    sharpness: Sharpness = 3.0

    def ranges(self, problem: Problem) -> Ranges:
        return {"sharpness": Range(low=1, high=16, mix=(1, 1.5, 2, 3, 4, 6, 10))}

    def draw(
        self, belief: RewardPrior, rng: np.random.Generator, tally: Tally, time: float
    ) -> Scores:
        return belief.sample(tally.scaled(self.sharpness), rng)

    def on_sample(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        return SampleAgent(problem, tasks, rng, sharpness=self.sharpness)


@options
class OptimisticThompson(Thompson):
    """Pull the arm that wins most of several posterior draws."""

    draws: PositiveInt = 8
    # "vote" gives RL²'s figures. "largest" scores each arm by its largest draw.
    combine: Literal["vote", "largest"] = "vote"

    def ranges(self, problem: Problem) -> Ranges:
        return {"draws": Range(low=2, high=32, whole=True, most=128, mix=(4, 8, 16, 32))}

    def draw(
        self, belief: RewardPrior, rng: np.random.Generator, tally: Tally, time: float
    ) -> Scores:
        draws = (belief.sample(tally, rng) for _ in range(self.draws))
        if self.combine == "largest":
            return reduce(np.maximum, draws)
        votes = np.zeros(tally.counts.shape)
        for means in draws:
            # NumPy finds a short axis's maximum several times faster in Fortran's order.
            votes += means == np.asfortranarray(means).max(axis=-1, keepdims=True)
        return votes

    def on_sample(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        raise InputError("it needs independent draws, which prior=sample does not give")
