"""MDPs whose rows list only the successors that were seen, and how to solve them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.compiling import njit
from baselines.learner import TallyLearner
from baselines.protocol import Problem, Transition
from baselines.tally import Tally

# Up to this many states, dense tables are as fast as sparse ones, and are solved exactly.
FEW_STATES = 20
# Differences of value below this share of the values' spread go unnoticed.
TOLERANCE = 1e-3
# The limit on value iteration, which only a discount very near one reaches. The next plan
# goes on from where this one stops.
MAX_SWEEPS = 1000
# Value iteration extrapolates if that should leave at most this share of a sweep's step.
STEADY = 0.5

Values = Float[np.ndarray, " state"]


class SparseMDP(NamedTuple):
    """A pair leads to its first `sizes` successors, or with the chance `rest`, elsewhere."""

    rewards: Float[np.ndarray, "*task state action"]
    rest: Float[np.ndarray, "*task state action"]
    sizes: Int[np.ndarray, "*task state action"]
    successors: Int[np.ndarray, "*task state action slot"]
    chances: Float[np.ndarray, "*task state action slot"]
    terminal: Bool[np.ndarray, "*task state"]


class SparseLearner(TallyLearner):
    """The last axis of its tally's `next_counts` follows each pair's `successors`."""

    def __init__(self, problem: Problem, tasks: int, rng: np.random.Generator) -> None:
        super().__init__(problem, tasks, rng)
        shape = self.tally.counts.shape
        # Unsigned indices spare compiled code its test for negative ones.
        self.successors = np.zeros((*shape, 1), np.uint32)
        self.sizes = np.zeros(shape, np.uint32)
        self.terminal = np.zeros(shape[:2], bool)

    def empty_tally(self, tasks: int, states: int, actions: int) -> Tally:
        shape = (tasks, states, actions)
        return Tally(np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros((*shape, 1)))

    def observe(self, transition: Transition) -> None:
        self.count(transition, transition.situation.active)

    def count(self, transition: Transition, where: Bool[np.ndarray, " task"]) -> None:
        is_full = _count(
            *self.tally,
            self.successors,
            self.sizes,
            self.terminal,
            transition.situation.observation,
            transition.action,
            transition.reward,
            transition.next_observation,
            transition.terminated,
            where,
        )
        if is_full:
            self.widen()

    def widen(self) -> None:
        self.successors = widened(self.successors)
        self.tally = self.tally._replace(next_counts=widened(self.tally.next_counts))

    def seen(self, task: int, rewards: np.ndarray, weight: float) -> SparseMDP:
        """Return one task's model, with a prior worth `weight` visits that lead elsewhere."""
        total = self.tally.counts[task] + weight
        return SparseMDP(
            rewards=rewards,
            rest=weight / total,
            sizes=self.sizes[task],
            successors=self.successors[task],
            chances=self.tally.next_counts[task] / total[..., None],
            terminal=self.terminal[task],
        )


def widened(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, [(0, 0)] * 3 + [(0, 1 + rows.shape[-1] // 2)])


@njit(boundscheck=True)
def _count(
    counts: Float[np.ndarray, "task state action"],
    reward_sums: Float[np.ndarray, "task state action"],
    reward_squares: Float[np.ndarray, "task state action"],
    next_counts: Float[np.ndarray, "task state action slot"],
    successors: Int[np.ndarray, "task state action slot"],
    sizes: Int[np.ndarray, "task state action"],
    terminal: Bool[np.ndarray, "task state"],
    state: Int[np.ndarray, " task"],
    action: Int[np.ndarray, " task"],
    reward: Float[np.ndarray, " task"],
    next_state: Int[np.ndarray, " task"],
    terminated: Bool[np.ndarray, " task"],
    where: Bool[np.ndarray, " task"],
) -> bool:
    """Return whether some row has no free slot left."""
    is_full = False
    for task in range(len(state)):
        if terminated[task] and terminal.shape[1] > 1:
            terminal[task, next_state[task]] = True
        if not where[task]:
            continue
        if not 0 <= next_state[task] < terminal.shape[1]:
            raise IndexError("a state lies outside the spaces")
        s = state[task]
        a = action[task]
        slot = 0
        while slot < sizes[task, s, a] and successors[task, s, a, slot] != next_state[task]:
            slot += 1
        successors[task, s, a, slot] = next_state[task]
        if slot == sizes[task, s, a]:
            sizes[task, s, a] += 1
        next_counts[task, s, a, slot] += 1
        counts[task, s, a] += 1
        reward_sums[task, s, a] += reward[task]
        reward_squares[task, s, a] += reward[task] ** 2
        is_full |= slot + 1 == successors.shape[-1]
    return is_full


@njit(inline="always")
def backup(mdp: SparseMDP, s: int, a: int, values: Values, discount: float) -> float:
    """Return Q(s, a) = r + γ·(rest·V(elsewhere) + Σ p·V(s′)). V(elsewhere) is `values[-1]`."""
    future = mdp.rest[s, a] * values[-1]
    for slot in range(mdp.sizes[s, a]):
        future += mdp.chances[s, a, slot] * values[mdp.successors[s, a, slot]]
    return mdp.rewards[s, a] + discount * future


@njit()
def sweep(
    mdp: SparseMDP,
    states: Int[np.ndarray, " some"],
    later: Values,
    values: Values,
    policy: Int[np.ndarray, " state"],
    discount: float,
    outside: float | None,
) -> float:
    """Back `later` up into these states' `values` and `policy`. Return the largest change.

    Elsewhere is a state that pays `outside` for ever or, without one, any state at random.
    """
    change = 0.0
    for s in states:
        best = -np.inf
        choice = 0
        for a in range(mdp.rewards.shape[1]):
            q = backup(mdp, s, a, later, discount)
            choice = a if q > best else choice
            best = max(best, q)
        best = 0.0 if mdp.terminal[s] else best
        change = max(change, abs(best - values[s]))
        values[s] = best
        policy[s] = choice
    if outside is None:
        values[-1] = _mean(values[:-1])
    else:
        values[-1] = outside + later[-1] if discount == 1 else outside / (1 - discount)
    return change


@njit()
def solve(
    mdp: SparseMDP,
    states: Int[np.ndarray, " some"],
    values: Float[np.ndarray, "steps_left state"],
    policy: Int[np.ndarray, "steps_left state"],
    discount: float,
    outside: float | None,
) -> None:
    """Fill in the tables: by backward induction if the discount is one, and otherwise their
    only row, by Gauss-Seidel value iteration from the values that it holds."""
    if discount == 1:
        for left in range(1, len(values)):
            sweep(mdp, states, values[left - 1], values[left], policy[left], 1.0, outside)
        return
    row = values[0]
    last_step = np.zeros_like(row)
    for _ in range(MAX_SWEEPS):
        before = row.copy()
        change = sweep(mdp, states, row, row, policy[0], discount, outside)
        if change <= (1 - discount) * noticeable(mdp, row):
            break
        step = row - before
        ratio = _steady_ratio(step, last_step, discount)
        if ratio > 0:
            row += step * (ratio / (1 - ratio))
            step[:] = 0
        last_step = step


@njit(fastmath=True, forceinline=True)
def _steady_ratio(step: Values, last_step: Values, discount: float) -> float:
    """Return ρ if step ≈ ρ·last_step with 0 < ρ ≤ γ, and otherwise zero.

    The steps to come then sum to step·ρ/(1 − ρ), which is Aitken's extrapolation.
    """
    product = now = before = 0.0
    for s in range(len(step)):
        product += step[s] * last_step[s]
        now += step[s] ** 2
        before += last_step[s] ** 2
    if product <= 0:
        return 0.0
    ratio = min(product / before, discount)
    misfit = now - 2 * ratio * product + ratio**2 * before
    # The extrapolation multiplies what does not fit by 1/(1 − ρ).
    return ratio if misfit < (STEADY * (1 - ratio)) ** 2 * now else 0.0


@njit()
def noticeable(mdp: SparseMDP, values: Values) -> float:
    """Return the smallest difference of value that is worth replanning for.

    States that nobody can reach stay optimistic for ever, so only tried ones count.
    """
    low = np.inf
    high = -np.inf
    for s in range(len(mdp.terminal)):
        if mdp.sizes[s, 0]:
            low = min(low, values[s])
            high = max(high, values[s])
    return TOLERANCE * max(high - low, 0.0)


@njit(fastmath=True, forceinline=True)
def _mean(values: Values) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total / len(values)


def blank_plan(
    problem: Problem, tasks: int, discount: float
) -> tuple[
    Float[np.ndarray, "task steps_left state"], Int[np.ndarray, "task steps_left state"]
]:
    """Return values and a policy for `solve`. A discounted plan starts from earning nothing."""
    rows = problem.spaces.period + 1 if discount == 1 else 1
    shape = (tasks, rows, problem.spaces.states + 1)
    start = 0.0 if discount == 1 else problem.reward_origin / (1 - discount)
    return np.full(shape, start), np.zeros(shape, np.int32)
