"""Bayes-adaptive Monte-Carlo planning (Guez, Silver and Dayan 2012)."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np
from jaxtyping import Float, Int
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from baselines.choice import argmax
from baselines.compiling import njit
from baselines.options import ProperShare, Share, options
from baselines.protocol import Agent, Baseline, Problem, Situation, Transition
from baselines.ranges import DISCOUNTS, Range, Ranges
from baselines.tabular.planner import DEFAULT_DISCOUNT, planning_discount
from baselines.tabular.q_learning import q_update
from baselines.tabular.sparse import SparseLearner, SparseMDP

# A simulation stops once its discount has fallen to this.
PRECISION = 0.01
# Of the Q-learning that guides the rollouts.
RATE = 0.2


@options
class BAMCP(Baseline):
    """Search the tree of histories by UCT, with one posterior draw to each simulation.

    The paper knows the rewards. Here they are posterior means, which start at Rmax.
    """

    tuned_by_default: ClassVar[bool] = False

    # At every step.
    simulations: PositiveInt = 1000
    # UCT's c, in units of the rewards' range.
    bonus: NonNegativeFloat = 3.0
    # What the prior is worth, to moves (the Dirichlet total) and to rewards. The default is
    # about as sparse as the paper's prior on grids (Friedman and Singer 1999): under either,
    # a pair repeats its first move with a chance near 0.9.
    prior_visits: PositiveFloat = 0.1
    # The share of random actions in a rollout.
    epsilon: Share = 0.5
    # By default, episodic tasks are planned to their horizon, and others with γ = 0.95.
    discount: ProperShare | None = None

    def ranges(self, problem: Problem) -> Ranges:
        ranges: Ranges = {
            "bonus": Range(low=0.3, high=5),
            "prior_visits": Range(low=0.01, high=1),
        }
        # A simulation's length, and so its cost, grows as 1/(1 − γ).
        return ranges | problem.discounts(replace(DISCOUNTS, high=0.98, most=0.99))

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        return TreeSearch(problem, tasks, rng, self)


class TreeSearch(SparseLearner):
    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, settings: BAMCP
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.settings = settings
        self.prior = f"Dirichlet({settings.prior_visits / problem.spaces.states:.3g})"
        self.discount = planning_discount(problem, settings.discount)
        self.rollout_q = np.zeros(self.sizes.shape)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        return argmax(self.action_values(situation), self.rng)

    def action_values(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        """Return the normalised mean returns at the root."""
        problem = self.problem
        settings = self.settings
        weight = self.settings.prior_visits
        depth = problem.episode_steps - situation.step
        if self.discount < 1:
            depth = min(depth, math.ceil(math.log(PRECISION, self.discount)))
        total = self.tally.counts + weight
        means = (self.tally.reward_sums + weight * problem.max_reward) / total
        # Otherwise the rewards' units would decide the tree's ties, by rounding.
        means = problem.normalise(means).round(9)
        q = np.zeros((len(self.rows), problem.spaces.actions))
        for task in np.flatnonzero(situation.active).tolist():
            q[task] = _search(
                self.seen(task, means[task], weight),
                total[task],
                self.rollout_q[task],
                int(situation.observation[task]),
                depth,
                self.discount,
                settings.simulations,
                settings.bonus,
                settings.epsilon,
                self.rng,
            )
        return q

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        discount = self.settings.discount or DEFAULT_DISCOUNT
        q_update(self.rollout_q, self.rollout_q, transition, self.problem, RATE, discount)


@njit()
def _search(
    mdp: SparseMDP,
    totals: Float[np.ndarray, "state action"],
    rollout_q: Float[np.ndarray, "state action"],
    root: int,
    depth: int,
    discount: float,
    simulations: int,
    bonus: float,
    epsilon: float,
    rng: np.random.Generator,
) -> Float[np.ndarray, " action"]:
    """A simulation draws its moves from Pólya's urn: the same as drawing a model, for less."""
    states, actions = totals.shape
    visits = np.zeros((simulations + 1, actions))
    q = np.zeros((simulations + 1, actions))
    # The entry only tells Numba the types.
    children = {(0, 0, 0): 0}
    children.clear()
    # The urn: how often this simulation has left each pair, and the step at which it last did.
    extra = np.zeros((states, actions))
    latest = np.zeros((states, actions), np.int64)
    path = np.full(depth + 1, root)
    taken = np.empty(depth, np.int64)
    nodes = np.empty(depth, np.int64)
    earlier = np.empty(depth, np.int64)
    for _ in range(simulations):
        node = 0
        steps = 0
        is_new = False
        while steps < depth and not (steps and mdp.terminal[path[steps]]):
            s = path[steps]
            a = int(rng.random() * actions)
            best = -np.inf
            if node >= 0 and not is_new:
                log = np.log(max(visits[node].sum(), 1))
                first = a
                for turn in range(actions):
                    b = (first + turn) % actions
                    n = visits[node, b]
                    index = q[node, b] + bonus * np.sqrt(log / n) if n else np.inf
                    if index > best:
                        a = b
                        best = index
            elif rng.random() >= epsilon:
                for b in range(actions):
                    a = b if rollout_q[s, b] > rollout_q[s, a] else a
            # Below zero, it repeats one of this simulation's own moves.
            u = rng.random() * (totals[s, a] + extra[s, a]) - extra[s, a]
            if u < 0:
                step = latest[s, a]
                for _ in range(min(int(-u), int(extra[s, a]) - 1)):
                    step = earlier[step]
                s_next = path[step + 1]
            else:
                s_next = _successor(mdp, s, a, u / totals[s, a])
            earlier[steps] = latest[s, a]
            latest[s, a] = steps
            extra[s, a] += 1
            nodes[steps] = node
            taken[steps] = a
            path[steps + 1] = s_next
            steps += 1
            if node < 0 or is_new:
                node = -1
            else:
                is_new = (node, a, s_next) not in children
                node = children.setdefault((node, a, s_next), len(children) + 1)
        value = 0.0
        for step in range(steps - 1, -1, -1):
            node = nodes[step]
            s = path[step]
            a = taken[step]
            value = mdp.rewards[s, a] + discount * value
            extra[s, a] = 0
            if node >= 0:
                visits[node, a] += 1
                q[node, a] += (value - q[node, a]) / visits[node, a]
    return np.where(visits[0] > 0, q[0], -np.inf)


@njit(inline="always")
def _successor(mdp: SparseMDP, s: int, a: int, u: float) -> int:
    states = len(mdp.terminal)
    if u < mdp.rest[s, a] or mdp.sizes[s, a] == 0:
        return min(int(u / mdp.rest[s, a] * states), states - 1)
    slot = 0
    u = u - mdp.rest[s, a]
    while slot + 1 < mdp.sizes[s, a] and u >= mdp.chances[s, a, slot]:
        slot, u = slot + 1, u - mdp.chances[s, a, slot]
    return int(np.int64(mdp.successors[s, a, slot]))
