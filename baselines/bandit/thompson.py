"""Thompson sampling (Thompson 1933)."""

from typing import Literal

import numpy as np
from jaxtyping import Int

from baselines.choice import argmax
from baselines.errors import InputError
from baselines.learner import TallyLearner
from baselines.options import options
from baselines.priors.base import RewardPrior
from baselines.priors.rewards import GaussianRewards, UniformGaussianRewards
from baselines.protocol import Agent, Baseline, Problem, Situation


@options
class Thompson(Baseline):
    """Pull the best arm of one posterior draw."""

    # "moment_matched" is the DPT paper's N(1/2, 1/12) in place of U[0, 1].
    prior: Literal["family", "moment_matched"] = "family"

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_bandit()
        belief = problem.prior
        assert isinstance(belief, RewardPrior)
        if self.prior == "family":
            return _ThompsonAgent(problem, tasks, rng, belief)
        if not isinstance(belief, UniformGaussianRewards):
            raise InputError("the moment-matched prior needs Gaussian rewards")
        matched = GaussianRewards(mean=1 / 2, variance=1 / 12, noise=belief.noise)
        return _ThompsonAgent(problem, tasks, rng, matched)


class _ThompsonAgent(TallyLearner):
    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, belief: RewardPrior
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.belief = belief
        self.prior = problem.describe(belief)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        return argmax(self.belief.sample(self.tally, self.rng)[:, 0], self.rng)
