"""The memory that every counting agent shares."""

import numpy as np

from baselines.protocol import Problem, Transition
from baselines.tally import Tally


class TallyLearner:
    """Keeps a tally of what it observes. Subclasses add `act`."""

    prior = "none"
    updates = "every step"

    def __init__(self, problem: Problem, tasks: int, rng: np.random.Generator) -> None:
        self.problem = problem
        self.rng = rng
        self.rows = np.arange(tasks)
        self.tally = self.empty_tally(tasks, problem.spaces.states, problem.spaces.actions)

    def empty_tally(self, tasks: int, states: int, actions: int) -> Tally:
        return Tally.empty(tasks, states, actions)

    def observe(self, transition: Transition) -> None:
        transition.add_to(self.tally)
