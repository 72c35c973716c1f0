"""UCRL2 (Jaksch, Ortner and Auer 2010)."""

import math
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from baselines.compiling import njit
from baselines.options import options
from baselines.protocol import Agent, Problem
from baselines.ranges import Range, Ranges
from baselines.tabular.confidence import ConfidenceBaseline, EpisodicOptimist
from baselines.tabular.planner import DoublingPlanner
from baselines.tally import CERTAIN, Tally

# The limit on extended value iteration.
MAX_SWEEPS = 10_000


class Plausible(NamedTuple):
    """The empirical rows, how far they may move in L1, and the largest mean rewards."""

    transitions: Float[np.ndarray, "task state action next_state"]
    radius: Float[np.ndarray, "task state action"]
    rewards: Float[np.ndarray, "task state action"]


@options
class UCRL2(ConfidenceBaseline):
    """Follow the best policy of the best MDP within the confidence sets."""

    # An untried pair's empirical reward, Rmax or Rmin. It matters only with a small bonus.
    untried: Literal["optimistic", "zero"] = "optimistic"

    def ranges(self, problem: Problem) -> Ranges:
        mix = 0, 0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.1, 0.3, 1
        return {"bonus": Range(low=0.002, high=0.2, mix=mix), "untried": ("optimistic", "zero")}

    def plausible(self, tally: Tally, problem: Problem) -> Plausible:
        """Return the confidence sets after t steps, for pairs with n visits.

        |r − r̂| ≤ √(7·ln(2·S·A·t/δ)/(2n)), and ‖P − P̂‖₁ ≤ √(14·S·ln(2·A·t/δ)/n).
        """
        _, states, actions = tally.counts.shape
        time = _time(tally)[:, None, None]
        n = np.maximum(tally.counts, 1)
        reward_radius = np.sqrt(3.5 * np.log(2 * states * actions * time / self.delta) / n)
        radius = np.sqrt(14 * states * np.log(2 * actions * time / self.delta) / n)
        means = problem.in_unit_range(tally).mean_rewards()
        untried_mean = 1 if self.untried == "optimistic" else 0
        means = np.where(tally.counts == 0, untried_mean, means)
        rewards = np.minimum(means + self.bonus * reward_radius, 1)
        return Plausible(tally.frequencies(), self.bonus * radius, rewards)

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()

        def solve(tally: Tally) -> Float[np.ndarray, "task state action"]:
            plausible = self.plausible(tally, problem)
            return _extended_value_iteration(plausible, _time(tally))

        if problem.spaces.horizon is None:
            return DoublingPlanner(problem, tasks, rng, solve)
        return _Episodic(problem, tasks, rng, self)


class _Episodic(EpisodicOptimist):
    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, settings: UCRL2
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.settings = settings

    def plan(self) -> None:
        _plan_episode(self.settings.plausible(self.tally, self.problem), self.q)


def _time(tally: Tally) -> Float[np.ndarray, " task"]:
    """Return t. The counts that mark a terminal state are not steps."""
    return tally.counts.sum(axis=(1, 2), where=tally.counts < CERTAIN) + 1


@njit()
def _plan_episode(plausible: Plausible, q: Float[np.ndarray, "task step state action"]) -> None:
    tasks, horizon, states, _ = q.shape
    for task in range(tasks):
        values = np.zeros(states)
        order = np.arange(states)
        for step in range(horizon - 1, -1, -1):
            _back_up(plausible, task, values, order, q[task, step])


@njit()
def _extended_value_iteration(
    plausible: Plausible, time: Float[np.ndarray, " task"]
) -> Float[np.ndarray, "task state action"]:
    q = np.empty_like(plausible.rewards)
    for task in range(len(q)):
        values = np.zeros(q.shape[1])
        order = np.arange(q.shape[1])
        # Shrunken confidence sets can hold only periodic chains, which never settle.
        for _ in range(MAX_SWEEPS):
            before = values.copy()
            _back_up(plausible, task, values, order, q[task])
            if np.ptp(values - before) < 1 / math.sqrt(time[task]):
                break
    return q


@njit(inline="always")
def _back_up(
    plausible: Plausible,
    task: int,
    values: Float[np.ndarray, " state"],
    order: Int[np.ndarray, " state"],
    q: Float[np.ndarray, "state action"],
) -> None:
    """Fill `q` from `values`, which `order` sorts; then update both."""
    states, actions = q.shape
    for s in range(states):
        for a in range(actions):
            # Half the radius moves to the best successor, from the worst upward. An
            # empty row, of an untried pair, sends everything there.
            movable = plausible.radius[task, s, a] / 2
            future = values[order[-1]]
            for rank in range(states - 1):
                p = plausible.transitions[task, s, a, order[rank]]
                moved = min(p, movable)
                movable -= moved
                future -= (p - moved) * (values[order[-1]] - values[order[rank]])
            q[s, a] = plausible.rewards[task, s, a] + future
    for s in range(states):
        values[s] = q[s, 0]
        for a in range(1, actions):
            values[s] = max(values[s], q[s, a])
    # The order rarely changes, which makes insertion sort the fastest.
    for rank in range(1, states):
        place = rank
        while place and values[order[place]] < values[order[place - 1]]:
            order[place], order[place - 1] = order[place - 1], order[place]
            place -= 1
