"""A baseline's policy as the label, along a history that another agent may be making."""

from typing import cast

import numpy as np

from baselines.protocol import Agent, Problem, StochasticAgent, Transition
from data_gen.labels.base import Columns


class TeacherLabels:
    """A teacher that cannot state its policy draws one action, which is an unbiased label."""

    def __init__(self, teacher: Agent, problem: Problem, tasks: int) -> None:
        self.teacher, self.actions = teacher, np.arange(problem.spaces.actions)
        self.states_policy = isinstance(teacher, StochasticAgent)
        self.labels = np.zeros((tasks, problem.steps, len(self.actions)), np.float32)

    def record(self, time: int, transition: Transition) -> None:
        teacher, situation = self.teacher, transition.situation
        if self.states_policy:
            self.labels[:, time] = cast(StochasticAgent, teacher).action_probabilities(
                situation
            )
        else:
            self.labels[:, time] = teacher.act(situation)[:, None] == self.actions
        teacher.observe(transition)

    def column(self) -> Columns:
        return {"step_targets": self.labels}
