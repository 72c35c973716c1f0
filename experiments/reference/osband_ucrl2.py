"""UCRL2 as Osband et al. (2013) ran it, which is not as Jaksch et al. (2010) define it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from baselines.choice import best_action
from baselines.learner import TallyLearner
from baselines.protocol import Agent, Baseline, Problem, Situation, Transition
from baselines.tabular.planner import DoublingPlanner
from baselines.tabular.ucrl2 import Plausible, _extended_value_iteration
from baselines.tally import Tally

DELTA = 0.05


@dataclass(frozen=True)
class OsbandUCRL2(Baseline):
    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        if problem.spaces.horizon is None:
            return DoublingPlanner(problem, tasks, rng, _solve)
        return _Stationary(problem, tasks, rng)


def _solve(tally: Tally) -> Float[np.ndarray, "task state action"]:
    """The transitions' radius has no factor S, and optimistic rewards have no cap."""
    _, states, actions = tally.counts.shape
    time = tally.counts.sum(axis=(1, 2)) + 1
    level = np.log(2 * states * actions * time / DELTA)[:, None, None]
    width = np.sqrt(level / np.maximum(tally.counts, 1))
    rewards = tally.mean_rewards() + np.sqrt(3.5) * width
    plausible = Plausible(tally.frequencies(), np.sqrt(14) * width, rewards)
    return _extended_value_iteration(plausible, time)


class _Stationary(TallyLearner):
    """Follows one average-reward policy for an episode, and drops its last transition."""

    updates = "every episode"

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        if situation.step == 0:
            self.q = _solve(self.tally)
        return best_action(self.q, situation.observation, self.rng)

    def observe(self, transition: Transition) -> None:
        if transition.situation.step < self.problem.spaces.period - 1:
            super().observe(transition)
