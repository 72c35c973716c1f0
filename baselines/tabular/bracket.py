"""Planning with an upper value U and a lower value L, for ORLC and EULER."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from baselines.compiling import njit
from baselines.learner import TallyLearner
from baselines.protocol import Problem, Situation
from baselines.tally import Tally

PerPair = Float[np.ndarray, "task state action"]


class Widths(NamedTuple):
    """A bonus is `constant` plus these weights on three statistics of the next state."""

    constant: PerPair
    # The weight on the standard deviation of U.
    spread: PerPair
    # The weight on the root mean square of U − L.
    root_mean_square_gap: PerPair
    # The weight on the mean of U − L.
    mean_gap: PerPair


class BracketAgent(TallyLearner):
    """Fixes a policy before each episode, and brackets its value and the optimum."""

    updates = "every episode"

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        widths: Callable[[Problem, Tally], Widths],
        multiplier: float,
        lower_uses_own_spread: bool = False,
    ) -> None:
        problem.require_mdp(episodic=True)
        super().__init__(problem, tasks, rng)
        self.widths = widths
        self.multiplier = float(multiplier)
        self.lower_uses_own_spread = lower_uses_own_spread
        self.policy = np.zeros((tasks, problem.spaces.period, problem.spaces.states), int)
        # [L, U] for the current episode's first state: L ≤ V^policy ≤ V* ≤ U.
        self.certificate: Float[np.ndarray, "task 2"] = np.zeros((tasks, 2))

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        if situation.step == 0:
            problem = self.problem
            tally = problem.in_unit_range(self.tally)
            bounds = _plan(
                tally.counts,
                tally.mean_rewards(),
                tally.frequencies(),
                self.widths(problem, tally),
                self.multiplier,
                self.lower_uses_own_spread,
                self.rng.random(self.policy.shape),
                self.policy,
            )
            first = problem.reward_span * bounds[self.rows, :, situation.observation]
            self.certificate = first + problem.spaces.period * problem.min_reward
        return self.policy[self.rows, situation.step, situation.observation]


@njit()
def _plan(
    counts: PerPair,
    rewards: PerPair,
    transitions: Float[np.ndarray, "task state action next_state"],
    widths: Widths,
    multiplier: float,
    lower_uses_own_spread: bool,
    tie_breaks: Float[np.ndarray, "task step state"],
    policy: Int[np.ndarray, "task step state"],
) -> Float[np.ndarray, "task 2 state"]:
    """Fill `policy`, and return L and U at the first step.

    Uₕ(s) = maxₐ (r̂ + P̂·Uₕ₊₁ + bonus), and Lₕ(s) = r̂ + P̂·Lₕ₊₁ − bonus for that same action.
    Both are clipped to lie between zero and the number of steps left.
    """
    tasks, horizon, states = policy.shape
    actions = counts.shape[-1]
    bounds = np.zeros((tasks, 2, states))
    now = np.empty((2, states))
    low = np.empty(actions)
    high = np.empty(actions)
    tied = np.empty(actions, np.int64)
    for task in range(tasks):
        for step in range(horizon - 1, -1, -1):
            ceiling = float(horizon - step)
            for s in range(states):
                best = 0.0
                for a in range(actions):
                    lower = lower_square = upper = upper_square = gap_square = 0.0
                    for y in range(states):
                        p = transitions[task, s, a, y]
                        l_y = bounds[task, 0, y]
                        u_y = bounds[task, 1, y]
                        lower += p * l_y
                        lower_square += p * l_y**2
                        upper += p * u_y
                        upper_square += p * u_y**2
                        gap_square += p * (u_y - l_y) ** 2
                    shared = (
                        widths.constant[task, s, a]
                        + widths.root_mean_square_gap[task, s, a] * math.sqrt(gap_square)
                        + widths.mean_gap[task, s, a] * (upper - lower)
                    )
                    spread = math.sqrt(max(upper_square - upper**2, 0))
                    bonus = multiplier * (shared + widths.spread[task, s, a] * spread)
                    high[a] = min(max(rewards[task, s, a] + upper + bonus, 0), ceiling)
                    if lower_uses_own_spread:
                        spread = math.sqrt(max(lower_square - lower**2, 0))
                        bonus = multiplier * (shared + widths.spread[task, s, a] * spread)
                    low[a] = min(max(rewards[task, s, a] + lower - bonus, 0), ceiling)
                    if counts[task, s, a] == 0:
                        low[a] = 0
                        high[a] = ceiling
                    best = max(best, high[a])
                ties = 0
                for a in range(actions):
                    if high[a] == best:
                        tied[ties] = a
                        ties += 1
                chosen = tied[int(tie_breaks[task, step, s] * ties)]
                # Both values are read at the chosen action, so L bounds this policy.
                policy[task, step, s] = chosen
                now[0, s] = low[chosen]
                now[1, s] = high[chosen]
            for s in range(states):
                bounds[task, 0, s] = now[0, s]
                bounds[task, 1, s] = now[1, s]
    return bounds
