"""Randomised least-squares value iteration on a table (Osband et al. 2019)."""

import numpy as np
from jaxtyping import Float, Int
from pydantic import NonNegativeFloat, PositiveFloat

from baselines.compiling import njit
from baselines.options import options
from baselines.protocol import Agent, Baseline, Problem, Situation
from baselines.ranges import Range, Ranges
from baselines.tabular.planner import Discount, planning_discount
from baselines.tabular.sparse import SparseLearner, SparseMDP, blank_plan, solve, sweep


@options
class RLSVI(Baseline):
    """Act greedily on Q drawn from a Gaussian regression on the targets r + max Q′.

    Q(s, a) ~ N((Σ targets + w·Q₀)/(n + w), σ²/(n + w)), where the pair has n visits, the
    prior's mean is Q₀, and its weight is w = σ²/λ.
    """

    # σ, the targets' standard deviation, in units of the rewards' range.
    noise: PositiveFloat = 0.1
    # √λ, the prior's standard deviation, in the same units.
    prior_scale: PositiveFloat = 1.0
    # The prior's mean is this share of the largest possible value.
    optimism: NonNegativeFloat = 0.0
    discount: Discount = None

    def ranges(self, problem: Problem) -> Ranges:
        unit = 0.1 if problem.ends_early else 1.0
        return {
            "noise": Range(low=0.01, high=0.25),
            "prior_scale": Range(low=0.04, high=1),
            "optimism": Range(low=0.04 * unit, high=4 * unit),
            **problem.discounts(),
        }

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        return RandomisedValues(problem, tasks, rng, self)


class RandomisedValues(SparseLearner):
    """An episode's steps share their data. Without resets, a draw lasts 1/(1 − γ) steps."""

    prior = "Gaussian values"

    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, settings: RLSVI
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.settings = settings
        horizon = problem.spaces.horizon
        self.discount = planning_discount(problem, settings.discount)
        self.period = horizon or round(1 / (1 - self.discount))
        self.updates = "every episode" if horizon else f"every {self.period} steps"
        self.values, self.policy = blank_plan(problem, tasks, self.discount)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        if situation.step % self.period == 0:
            self.plan()
        left = self.period - situation.step if self.discount == 1 else 0
        return self.policy[self.rows, left, situation.observation].astype(np.int64)

    def plan(self) -> None:
        """The prior acts as σ²/λ visits that pay `outside` for ever."""
        settings = self.settings
        problem = self.problem
        weight = (settings.noise / settings.prior_scale) ** 2
        outside = problem.reward_origin
        outside += settings.optimism * (problem.max_reward - problem.reward_origin)
        total = self.tally.counts + weight
        mdps = SparseMDP(
            rewards=(self.tally.reward_sums + weight * outside) / total,
            rest=weight / total,
            sizes=self.sizes,
            successors=self.successors,
            chances=self.tally.next_counts / total[..., None],
            terminal=self.terminal,
        )
        scales = problem.reward_span * settings.noise / np.sqrt(total)
        _draw(mdps, scales, self.values, self.policy, self.discount, outside, self.rng)


@njit()
def _draw(
    mdps: SparseMDP,
    scales: Float[np.ndarray, "task state action"],
    values: Float[np.ndarray, "task steps_left state"],
    policy: Int[np.ndarray, "task steps_left state"],
    discount: float,
    outside: float,
    rng: np.random.Generator,
) -> None:
    """Fill `values` and `policy`, with fresh Gaussian noise on the rewards of each step."""
    means, rest, sizes, successors, chances, terminal = mdps
    # With a horizon, row 0 is for no steps left, and stays zero.
    first = 1 if discount == 1 else 0
    tasks, states, actions = means.shape
    order = np.arange(states).astype(np.uint32)
    rewards = np.empty((states, actions))
    for t in range(tasks):
        mdp = SparseMDP(rewards, rest[t], sizes[t], successors[t], chances[t], terminal[t])
        for left in range(first, values.shape[1]):
            for s in range(states):
                for a in range(actions):
                    rewards[s, a] = means[t, s, a] + scales[t, s, a] * rng.standard_normal()
            if discount == 1:
                later = values[t, left - 1]
                sweep(mdp, order, later, values[t, left], policy[t, left], 1.0, outside)
            else:
                solve(mdp, order, values[t], policy[t], discount, outside)
