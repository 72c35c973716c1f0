"""What the agents with high-probability confidence bounds share."""

import numpy as np
from jaxtyping import Int
from pydantic import NonNegativeFloat

from baselines.choice import best_action
from baselines.learner import TallyLearner
from baselines.options import ProperShare, options
from baselines.protocol import Baseline, Problem, Situation
from baselines.ranges import Range, Ranges


@options
class ConfidenceBaseline(Baseline):
    """Their analyses take rewards in [0, 1], so they work in units of their range."""

    # Multiplies the paper's confidence widths. Its guarantees need 1, which explores
    # for far longer than a usual run.
    bonus: NonNegativeFloat = 1.0
    # The probability that the bounds fail.
    delta: ProperShare = 0.05

    def ranges(self, problem: Problem) -> Ranges:
        # δ only rescales the widths, as the bonus does.
        mix = 0, 1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 1
        return {"bonus": Range(low=1e-6, high=0.1, mix=mix)}


class EpisodicOptimist(TallyLearner):
    """Acts greedily on `q`, which subclasses' `plan` sets before each episode."""

    updates = "every episode"

    def __init__(self, problem: Problem, tasks: int, rng: np.random.Generator) -> None:
        problem.require_mdp(episodic=True)
        super().__init__(problem, tasks, rng)
        self.horizon = problem.spaces.period
        shape = (tasks, self.horizon, problem.spaces.states, problem.spaces.actions)
        self.q = np.full(shape, float(self.horizon))

    def plan(self) -> None:
        raise NotImplementedError

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        if situation.step == 0:
            self.plan()
        return best_action(self.q[:, situation.step], situation.observation, self.rng)
