"""Q-learning (Watkins 1989)."""

from typing import Annotated

import numpy as np
from jaxtyping import Int
from pydantic import Field, NonNegativeFloat

from baselines.choice import best_action
from baselines.dithering import Dithering
from baselines.options import options
from baselines.protocol import Agent, Baseline, Problem, Situation, Transition
from baselines.ranges import Range, Ranges
from baselines.tabular.planner import planning_discount


@options
class QLearning(Baseline):
    """Move Q toward each one-step target. It explores by ε, an optimistic start, or both."""

    epsilon: Annotated[float, Field(ge=0, le=1)] = 0.1
    # Q starts at this share of the largest possible value.
    optimism: NonNegativeFloat = 0.0
    rate: Annotated[float, Field(gt=0, le=1)] = 0.1
    # By default, episodic tasks get one table per step, and others γ = 0.95.
    discount: Annotated[float, Field(ge=0, lt=1)] | None = None

    def ranges(self, problem: Problem) -> Ranges:
        return {
            "epsilon": Range(low=0.005, high=0.2, scale="logit", mix=(0, 0.05, 0.2)),
            "optimism": Range(low=0.04, high=1, mix=(0, 0.1, 0.4, 1)),
            "rate": Range(low=0.05, high=0.7, scale="logit", mix=(0.05, 0.2, 0.5)),
            **problem.discounts(),
        }

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        learner = QLearner(problem, tasks, rng, self)
        return Dithering(learner, self.epsilon, problem.spaces.actions, rng)


class QLearner:
    prior = "none"
    updates = "every step"

    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, settings: QLearning
    ) -> None:
        spaces, self.normalise = problem.spaces, problem.normalise
        self.rng, self.rate, self.rows = rng, settings.rate, np.arange(tasks)
        discount = planning_discount(problem, settings.discount)
        self.by_step, self.discount = discount is None, 1.0 if discount is None else discount
        # With a horizon, the table after the last step stays zero.
        steps_left = (
            np.arange(spaces.period, -1, -1) if self.by_step else 1 / (1 - self.discount)
        )
        start = (
            settings.optimism * problem.normalised_max * np.reshape(steps_left, (-1, 1, 1, 1))
        )
        self.q = start * np.ones((tasks, spaces.states, spaces.actions))

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        return best_action(
            self.q[situation.step * self.by_step], situation.observation, self.rng
        )

    def observe(self, transition: Transition) -> None:
        seen = transition.situation
        now, later = (self.q[step * self.by_step] for step in (seen.step, seen.step + 1))
        future = later[self.rows, transition.next_observation].max(axis=-1)
        reward = self.normalise(transition.reward)
        target = reward + self.discount * future * ~transition.terminated
        taken = self.rows, seen.observation, transition.action
        now[taken] += self.rate * seen.active * (target - now[taken])
