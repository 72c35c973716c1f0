"""The upper confidence bound of the DPT paper (Lee et al. 2023)."""

import numpy as np
from jaxtyping import Int
from pydantic import NonNegativeFloat

from baselines.choice import argmax
from baselines.learner import TallyLearner
from baselines.options import options
from baselines.protocol import Agent, Baseline, Problem, Situation


@options
class UCB(Baseline):
    """Pull each arm once, then maximise mean + bonus/√n. There is no log term."""

    bonus: NonNegativeFloat = 1.0

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_bandit()
        return _UCBAgent(problem, tasks, rng, self.bonus)


class _UCBAgent(TallyLearner):
    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, bonus: float
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.bonus = bonus

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        pulls, means = self.tally.counts[:, 0], self.tally.mean_rewards()[:, 0]
        index = means + self.bonus / np.sqrt(np.maximum(pulls, 1))
        return argmax(np.where(pulls == 0, np.inf, index), self.rng)
