"""Build a model from the tally, solve it, and act greedily."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from typing import Annotated

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from baselines import planning
from baselines.choice import best_action
from baselines.learner import TallyLearner
from baselines.planning import MDPs
from baselines.priors.base import MDPPrior
from baselines.protocol import Agent, Problem, Situation, Transition
from baselines.tally import Tally

# For tasks without resets, as in Strehl and Littman (2008).
DEFAULT_DISCOUNT = 0.95
# The type of an agent's option `discount`. With None, episodic tasks are planned to their
# horizon, and others with the default discount.
Discount = Annotated[float, Field(ge=0, lt=1)] | None


class ModelPlanner(TallyLearner):
    """Plans to the end of the episode, or with a discount if there is one.

    It replans as each episode starts, or at every step if asked to or if the task never
    resets. With `max_samples`, it keeps only that many of each pair's first outcomes.
    """

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        model: Callable[[Tally], MDPs],
        discount: float | None = None,
        every_step: bool = False,
        max_samples: int | None = None,
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.model = model
        self.max_samples = max_samples
        self.discount = planning_discount(problem, discount)
        self.every_step = every_step or problem.spaces.horizon is None
        self.updates = describe_updates(problem, self.every_step)
        self.policy: Int[np.ndarray, "task state"] | None = None

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        steps_left = self.problem.spaces.period - situation.step
        if self.every_step and self.discount == 1 and not situation.active.all():
            return self._act_where_active(situation, steps_left)
        if self.every_step or situation.step == 0:
            self.q = self.plan(self.tally, steps_left)
        q = self.q if self.discount < 1 else self.q[:, -steps_left]
        return best_action(q, situation.observation, self.rng)

    def observe(self, transition: Transition) -> None:
        if self.max_samples is not None:
            situation = transition.situation
            seen = self.tally.counts[self.rows, situation.observation, transition.action]
            kept = situation.active & (seen < self.max_samples)
            transition = replace(transition, situation=replace(situation, active=kept))
        super().observe(transition)

    def plan(
        self, tally: Tally, steps_left: int
    ) -> Float[np.ndarray, "task *step state action"]:
        mdps = self.model(tally)
        if self.discount == 1:
            return planning.finite_horizon(mdps, steps_left)
        if self.policy is None:
            self.policy = mdps.rewards.argmax(axis=-1)
        return planning.discounted(mdps, self.discount, guess=self.policy)

    def _act_where_active(
        self, situation: Situation, steps_left: int
    ) -> Int[np.ndarray, " task"]:
        """Planning for episodes that have ended would be most of the work."""
        # Idle tasks act at random, so that stored histories do not favour one action.
        action = self.rng.integers(self.problem.spaces.actions, size=len(self.rows))
        active = situation.active
        if active.any():
            q = self.plan(self.tally.of_tasks(active), steps_left)
            action[active] = best_action(q[:, 0], situation.observation[active], self.rng)
        return action


class EnsemblePlanner(ModelPlanner):
    """Solves several posterior draws to the end of the episode, and combines their Q tables."""

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        belief: MDPPrior,
        draws: int,
        combine: np.ufunc,
        every_step: bool = False,
    ) -> None:
        super().__init__(problem, tasks, rng, partial(belief.sample, rng=rng), None, every_step)
        self.belief = belief
        self.draws = draws
        self.combine = combine
        self.prior = problem.describe(belief)

    def plan(
        self, tally: Tally, steps_left: int
    ) -> Float[np.ndarray, "task step state action"]:
        models = islice(self.belief.samples(tally, self.rng), self.draws)
        return reduce(self.combine, (planning.finite_horizon(m, steps_left) for m in models))


class DoublingPlanner(TallyLearner):
    """Without resets: keeps a task's Q until some pair's count has doubled."""

    updates = "when a count doubles"

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        solve: Callable[[Tally], Float[np.ndarray, "task state action"]],
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.solve = solve
        self.q = np.zeros_like(self.tally.counts)
        self.replan_at = np.zeros_like(self.tally.counts)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        due = np.asarray((self.tally.counts >= self.replan_at).any(axis=(1, 2)))
        if due.any():
            tally = self.tally.of_tasks(due)
            self.q[due] = self.solve(tally)
            self.replan_at[due] = np.maximum(2 * tally.counts, 1)
        return best_action(self.q, situation.observation, self.rng)


def planning_discount(problem: Problem, requested: float | None) -> float:
    """Return the discount to plan with. One means planning to the end of the episode."""
    if requested is None:
        return 1.0 if problem.spaces.horizon else DEFAULT_DISCOUNT
    return requested


def describe_updates(problem: Problem, every_step: bool) -> str:
    return "every step" if every_step or problem.spaces.horizon == 1 else "every episode"


def posterior_sampler(
    problem: Problem,
    tasks: int,
    rng: np.random.Generator,
    belief: MDPPrior,
    discount: float | None = None,
    every_step: bool = False,
) -> Agent:
    """Follow one draw for a step, an episode or, without resets, until a count doubles.

    A draw that lasts until a count doubles is by default solved for its average reward.
    """
    draw = partial(belief.sample, rng=rng)
    agent: Agent
    if problem.spaces.horizon or every_step:
        agent = ModelPlanner(problem, tasks, rng, draw, discount, every_step)
    else:
        gamma = planning.BLACKWELL_DISCOUNT if discount is None else discount
        agent = DoublingPlanner(problem, tasks, rng, partial(_solve, draw, gamma))
    agent.prior = problem.describe(belief)
    return agent


def _solve(
    model: Callable[[Tally], MDPs], discount: float, tally: Tally
) -> Float[np.ndarray, "task state action"]:
    """A closure could be neither pickled nor copied with its generator."""
    return planning.discounted(model(tally), discount)
