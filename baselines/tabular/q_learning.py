"""Q-learning (Watkins 1989)."""

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import NonNegativeFloat

from baselines.choice import best_action
from baselines.compiling import njit
from baselines.dithering import Dithering
from baselines.options import PositiveShare, Share, options
from baselines.protocol import Agent, Baseline, Problem, Situation, Transition
from baselines.ranges import Range, Ranges
from baselines.tabular.planner import Discount, planning_discount

Table = Float[np.ndarray, "task state action"]


@options
class QLearning(Baseline):
    """Move Q toward each one-step target. It explores by ε, an optimistic start, or both.

    Q(s, a) += rate·(r + γ·max Q(s′, ·) − Q(s, a))
    """

    epsilon: Share = 0.1
    # Q starts at this share of the largest possible value.
    optimism: NonNegativeFloat = 0.0
    rate: PositiveShare = 0.1
    # By default, episodic tasks get one table per step, and others γ = 0.95.
    discount: Discount = None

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
        self.problem = problem
        self.rng = rng
        self.rate = settings.rate
        spaces = problem.spaces
        self.discount = planning_discount(problem, settings.discount)
        self.by_step = self.discount == 1
        # With a horizon, the table after the last step stays zero.
        left = np.arange(spaces.period, -1, -1) if self.by_step else 1 / (1 - self.discount)
        start = settings.optimism * problem.normalised_max * np.reshape(left, (-1, 1, 1, 1))
        self.q = start * np.ones((tasks, spaces.states, spaces.actions))

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        return best_action(self._table(situation.step), situation.observation, self.rng)

    def observe(self, transition: Transition) -> None:
        step = transition.situation.step
        now = self._table(step)
        later = self._table(step + 1)
        q_update(now, later, transition, self.problem, self.rate, self.discount)

    def _table(self, step: int) -> Table:
        return self.q[step if self.by_step else 0]


def q_update(
    now: Table, later: Table, step: Transition, problem: Problem, rate: float, discount: float
) -> None:
    """Move each `now`(s, a) toward r + γ·max `later`(s′, ·), with normalised rewards."""
    seen = step.situation
    reward = problem.normalise(step.reward)
    _update(
        now,
        later,
        seen.active,
        seen.observation,
        step.action,
        reward,
        step.next_observation,
        step.terminated,
        rate,
        discount,
    )


@njit(boundscheck=True)
def _update(
    now: Table,
    later: Table,
    active: Bool[np.ndarray, " task"],
    state: Int[np.ndarray, " task"],
    action: Int[np.ndarray, " task"],
    reward: Float[np.ndarray, " task"],
    next_state: Int[np.ndarray, " task"],
    terminated: Bool[np.ndarray, " task"],
    rate: float,
    discount: float,
) -> None:
    for task in np.flatnonzero(active):
        future = 0.0 if terminated[task] else later[task, next_state[task]].max()
        taken = task, state[task], action[task]
        now[taken] += rate * (reward[task] + discount * future - now[taken])
