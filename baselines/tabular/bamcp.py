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
# The learning rate of the Q-learning that guides the rollouts.
RATE = 0.2
# Stands for a node of the tree while a simulation is in its rollout.
OFF_TREE = -1


@options
class BAMCP(Baseline):
    """Search the tree of histories by UCT, with one posterior draw to each simulation.

    The paper knows the rewards. Here they are posterior means, which start at Rmax.
    """

    tuned_by_default: ClassVar[bool] = False

    # How many it runs before each action.
    simulations: PositiveInt = 1000
    # UCT's c, in units of the rewards' range.
    bonus: NonNegativeFloat = 3.0
    # The prior's weight in visits, for transitions (the Dirichlet total) and for rewards.
    # The default is about as sparse as the paper's prior on grids (Friedman and Singer 1999):
    # under either, a pair repeats its first transition with a chance near 0.9.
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
        weight = settings.prior_visits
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
    """Return the mean return of each action at the root.

    In the tree, a simulation maximises Q(h, a) + c·√(ln N(h) / N(h, a)) at the history h.
    Beyond it, the rollout is ε-greedy on `rollout_q`. Transitions are drawn from Pólya's urn,
    which has the distribution of drawing a whole model, and costs less.
    """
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
    # For each step, the previous step at which the simulation left the same pair.
    earlier = np.empty(depth, np.int64)
    for _ in range(simulations):
        node = 0
        steps = 0
        is_new = False
        while steps < depth and not (steps and mdp.terminal[path[steps]]):
            s = path[steps]
            a = int(rng.random() * actions)
            in_tree = node != OFF_TREE and not is_new
            if in_tree:
                a = _uct_action(q[node], visits[node], bonus, a)
            elif rng.random() >= epsilon:
                for b in range(actions):
                    if rollout_q[s, b] > rollout_q[s, a]:
                        a = b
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
            if in_tree:
                is_new = (node, a, s_next) not in children
                node = children.setdefault((node, a, s_next), len(children) + 1)
            else:
                node = OFF_TREE
        value = 0.0
        for step in range(steps - 1, -1, -1):
            node = nodes[step]
            s = path[step]
            a = taken[step]
            value = mdp.rewards[s, a] + discount * value
            extra[s, a] = 0
            if node != OFF_TREE:
                visits[node, a] += 1
                q[node, a] += (value - q[node, a]) / visits[node, a]
    return np.where(visits[0] > 0, q[0], -np.inf)


@njit(inline="always")
def _uct_action(
    q: Float[np.ndarray, " action"],
    visits: Float[np.ndarray, " action"],
    bonus: float,
    first: int,
) -> int:
    """The search starts at `first`, which therefore breaks ties."""
    log_visits = np.log(max(visits.sum(), 1))
    chosen = first
    best = -np.inf
    for turn in range(len(q)):
        a = (first + turn) % len(q)
        index = q[a] + bonus * np.sqrt(log_visits / visits[a]) if visits[a] else np.inf
        if index > best:
            chosen = a
            best = index
    return chosen


@njit(inline="always")
def _successor(mdp: SparseMDP, s: int, a: int, u: float) -> int:
    """Turn a uniform number u into a draw from the pair's mean transition row."""
    states = len(mdp.terminal)
    if u < mdp.rest[s, a] or mdp.sizes[s, a] == 0:
        return min(int(u / mdp.rest[s, a] * states), states - 1)
    slot = 0
    u -= mdp.rest[s, a]
    while slot + 1 < mdp.sizes[s, a] and u >= mdp.chances[s, a, slot]:
        u -= mdp.chances[s, a, slot]
        slot += 1
    return int(np.int64(mdp.successors[s, a, slot]))
