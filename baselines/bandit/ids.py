"""Information-directed sampling (Russo and Van Roy 2014, 2018)."""

import math
from typing import Literal

import numpy as np
from jaxtyping import Float, Int

from baselines.bandit.index import independent_arms
from baselines.choice import categorical
from baselines.compiling import njit
from baselines.learner import TallyLearner
from baselines.options import options
from baselines.priors.base import ArmGrid
from baselines.protocol import Agent, Baseline, Problem, Situation, Transition

# For each arm and grid point x: F(x), f(x)/F(x), and E[θ | θ ≤ x].
Tables = Float[np.ndarray, "task 3 arm point"]
# A smaller probability counts as zero.
NEGLIGIBLE = 1e-12


@options
class IDS(Baseline):
    """Minimise squared expected regret per unit of information about the best arm."""

    # Mutual information needs Bernoulli rewards; its variance form takes any.
    gain: Literal["variance", "information"] = "variance"

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        information = self.gain == "information"
        problem.require(problem.binary_rewards or not information, "Bernoulli rewards")
        return IDSAgent(problem, tasks, rng, information)


class IDSAgent(TallyLearner):
    """Keeps each arm's posterior on a grid, and recomputes only the arm it pulled."""

    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, information: bool
    ) -> None:
        belief = independent_arms(problem)
        super().__init__(problem, tasks, rng)
        self.prior = problem.describe(belief)
        self.information = information
        self.grid = belief.grid(problem.steps)
        self.tables = np.empty((tasks, 3, problem.spaces.actions, len(self.grid.means)))
        for arm in range(problem.spaces.actions):
            self._refresh(np.full(tasks, arm))

    def regret_and_gain(
        self,
    ) -> tuple[Float[np.ndarray, "task arm"], Float[np.ndarray, "task arm"]]:
        """Return each arm's Δ and g."""
        return _regret_and_gain(self.tables, self.grid.means, self.information)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        # Searching the arms in a random order breaks ties at random.
        order = self.rng.random(self.tally.counts[:, 0].shape).argsort(axis=-1)
        regret, gain = self.regret_and_gain()
        return categorical(best_mixture(regret, gain, order), self.rng)

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        self._refresh(transition.action)

    def _refresh(self, arm: Int[np.ndarray, " task"]) -> None:
        pulled = self.rows, 0, arm
        _tabulate(
            self.tables,
            self.grid,
            arm,
            self.tally.counts[pulled],
            self.tally.reward_sums[pulled],
        )


@njit()
def _tabulate(
    tables: Tables,
    grid: ArmGrid,
    arm: Int[np.ndarray, " task"],
    pulls: Float[np.ndarray, " task"],
    reward_sum: Float[np.ndarray, " task"],
) -> None:
    """Fill in the tables of each task's `arm`, from its posterior on the grid."""
    for task in range(len(tables)):
        mass = grid.log_prior + reward_sum[task] * grid.per_reward + pulls[task] * grid.per_pull
        peak = mass.max()
        total = 0.0
        for point in range(len(mass)):
            mass[point] = math.exp(mass[point] - peak) if mass[point] > peak - 30 else 0.0
            total += mass[point]
        below = 0.0
        moment = 0.0
        for point, x in enumerate(grid.means):
            # Half of a cell counts as below its centre.
            half = mass[point] / 2
            inverse = 1 / max(below + half, 1e-300)
            tables[task, 0, arm[task], point] = (below + half) / total
            tables[task, 1, arm[task], point] = mass[point] * inverse
            tables[task, 2, arm[task], point] = (moment + x * half) * inverse
            below += mass[point]
            moment += x * mass[point]


@njit(fastmath=True)
def _regret_and_gain(
    tables: Tables, means: Float[np.ndarray, " point"], information: bool
) -> tuple[Float[np.ndarray, "task arm"], Float[np.ndarray, "task arm"]]:
    """Return the regret Δᵢ = Σⱼ αⱼ·(Mⱼⱼ − Mᵢⱼ), and the gain gᵢ = Σⱼ αⱼ·d(Mᵢⱼ, E[θᵢ]).

    Here αⱼ = P(j is best) and Mᵢⱼ = E[θᵢ | j is best]. The divergence d is the Bernoulli KL
    for `information`, and otherwise the squared difference.
    """
    tasks, _, arms, points = tables.shape
    regret = np.zeros((tasks, arms))
    gain = np.zeros((tasks, arms))
    alpha = np.empty(arms)
    m = np.zeros((arms, arms))
    all_below = np.empty(points)
    weights = np.empty(points)
    for task in range(tasks):
        # The maximum cannot lie where some arm is surely higher.
        first = 0
        for i in range(arms):
            first = max(first, int(np.searchsorted(tables[task, 0, i], NEGLIGIBLE)))
        x = means[first:]
        w = weights[first:]
        joint = all_below[first:]
        joint[:] = 1
        for i in range(arms):
            joint *= tables[task, 0, i, first:]
        for j in range(arms):
            np.multiply(joint, tables[task, 1, j, first:], w)
            alpha[j] = _dot(joint, tables[task, 1, j, first:])
            if alpha[j] < NEGLIGIBLE:
                alpha[j] = 0
                continue
            for i in range(arms):
                m[i, j] = _dot(w, x if i == j else tables[task, 2, i, first:]) / alpha[j]
        alpha /= alpha.sum()
        for i in range(arms):
            mean = _dot(alpha, m[i])
            for j in range(arms):
                if alpha[j] > 0:
                    regret[task, i] += alpha[j] * (m[j, j] - m[i, j])
                    shift = _kl(m[i, j], mean) if information else (m[i, j] - mean) ** 2
                    gain[task, i] += alpha[j] * shift
    return regret, gain


@njit(fastmath=True, forceinline=True)
def _dot(a: Float[np.ndarray, " n"], b: Float[np.ndarray, " n"]) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@njit()
def _kl(p: float, q: float) -> float:
    return max(p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q)), 0.0)


@njit()
def best_mixture(
    regret: Float[np.ndarray, "task arm"],
    gain: Float[np.ndarray, "task arm"],
    order: Int[np.ndarray, "task arm"],
) -> Float[np.ndarray, "task arm"]:
    """Return the π that minimises (π·Δ)²/(π·g). Two arms always suffice."""
    policy = np.zeros_like(regret)
    for task in range(len(regret)):
        # The floor makes the choice greedy once there is nothing left to learn.
        delta = regret[task]
        g = np.maximum(gain[task], 1e-30)
        best = np.inf
        first = 0
        second = 0
        share = 1.0
        for i in order[task]:
            for j in order[task]:
                q = 1.0
                if delta[i] > delta[j] and g[i] > g[j]:
                    q = delta[j] / (delta[i] - delta[j]) - 2 * g[j] / (g[i] - g[j])
                    q = min(max(q, 0.0), 1.0)
                ratio = (q * delta[i] + (1 - q) * delta[j]) ** 2 / (q * g[i] + (1 - q) * g[j])
                if ratio < best * (1 - 1e-9):
                    best = ratio
                    first = i
                    second = j
                    share = q
        policy[task, first] += share
        policy[task, second] += 1 - share
    return policy
