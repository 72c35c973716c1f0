"""Each run's posterior over a sample of tasks, by importance sampling."""

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.compiling import njit
from baselines.priors.sampled import IMPOSSIBLE, Candidates
from baselines.protocol import Problem, Transition

# So few candidates are cheap to keep, and the posterior over a small pool stays exact.
UNTHINNED = 1024
# A candidate is thinned once it is this many times less probable than one draw was at first.
UNLIKELY = 4
# Thinning costs as much as several steps, so it waits for this much more evidence.
THINNING_GROWTH = 1.2
# Chances of survival are whole numbers of parts in so many.
SURE = 2**20
# How many of a run's weights a draw reads one by one.
STRETCH = 64
# Reordering sums lets them run as vector code.
FAST = {"reassoc", "contract", "nnan", "ninf", "nsz"}
# Python's own numbers would turn compiled single-precision sums into double precision.
ZERO = np.float32(0)
ONE = np.float32(1)
HALF = np.float32(0.5)

Row = Float[np.ndarray, " slot"]
Rows = Float[np.ndarray, "task slot"]


class Weights:
    """A candidate's weight is its copies times its likelihood.

    A run holds its candidates in its first `live` slots, and thins out the unlikely ones.
    """

    def __init__(self, problem: Problem, tasks: int, size: int) -> None:
        self.problem = problem
        self.size = size
        self.held = np.empty((tasks, size), np.uint16)
        self.copies = np.empty((tasks, size), np.float32)
        # Relative to the largest in its run.
        self.log_likelihood = np.zeros((tasks, size), np.float32)
        self.live = np.zeros(tasks, np.int64)
        # Whether a run has seen what none of its candidates allows.
        self.refuted = np.zeros(tasks, bool)
        self.steps = 0
        self.thinned_at = 0

    def fill(self, candidates: Candidates) -> None:
        self.candidates = candidates
        count = len(candidates.copies)
        self.held[:, :count] = np.arange(count)
        self.copies[:, :count] = candidates.copies
        self.live[:] = count

    def update(self, transition: Transition, rng: np.random.Generator) -> None:
        problem = self.problem
        known = self.candidates
        seen = transition.situation
        state = seen.observation.astype(np.int64)
        action = transition.action.astype(np.int64)
        arrival = transition.next_observation.astype(np.int64)
        # The index on the reward axis of `outcomes`, which only 0-or-1 rewards use.
        paid = np.zeros_like(state)
        if problem.binary_rewards:
            paid[transition.reward > 0.5] = 1
        active = np.flatnonzero(seen.active)
        # It refuses an index outside the spaces, which compiled code would not.
        outcome = np.ravel_multi_index(
            [each[active] for each in (state, action, arrival, paid)], known.outcomes.shape[:-1]
        )
        # Runs that read the same row follow one another, while it is in the cache.
        order = active[np.argsort(outcome)]
        self.refuted[order] |= _update(
            self.held,
            self.log_likelihood,
            self.live,
            order,
            known.outcomes,
            known.endings,
            known.means,
            known.scales,
            state,
            action,
            arrival,
            paid,
            ended=transition.terminated.astype(np.int64),
            reward=problem.normalise(transition.reward).astype(np.float32),
            is_gaussian=not problem.binary_rewards,
            ends_early=problem.ends_early and not problem.spaces.is_bandit,
        )
        self.steps += 1
        if self.steps >= THINNING_GROWTH * self.thinned_at:
            self.thinned_at = self.steps
            offsets = rng.random(len(self.live))
            _thin(self.held, self.copies, self.log_likelihood, self.live, self.size, offsets)

    def draw(
        self,
        due: Bool[np.ndarray, " task"],
        draws: int,
        sharpness: float,
        rng: np.random.Generator,
    ) -> Int[np.ndarray, "due draw"]:
        """Draw candidates, evenly spaced along the weights, with the likelihood to a power."""
        runs = np.flatnonzero(due)
        offsets = rng.random(len(due))
        return _draw(
            self.held,
            self.copies,
            self.log_likelihood,
            self.live,
            runs,
            offsets,
            draws,
            sharpness,
        )

    def posterior(self, task: int) -> tuple[Int[np.ndarray, " slot"], Row]:
        """Return one run's candidates and their probabilities."""
        slots = task, slice(self.live[task])
        weights = self.copies[slots] * np.exp(self.log_likelihood[slots], dtype=float)
        return self.held[slots], weights / weights.sum()


@njit(fastmath=FAST)
def _update(
    held: Int[np.ndarray, "task slot"],
    log_likelihood: Rows,
    live: Int[np.ndarray, " task"],
    runs: Int[np.ndarray, " run"],
    outcomes: Float[np.ndarray, "state action next_state #reward candidate"],
    endings: Float[np.ndarray, "2 next_state candidate"],
    means: Float[np.ndarray, "state action #next_state candidate"],
    scales: Float[np.ndarray, "state action #next_state candidate"],
    state: Int[np.ndarray, " task"],
    action: Int[np.ndarray, " task"],
    arrival: Int[np.ndarray, " task"],
    paid: Int[np.ndarray, " task"],
    ended: Int[np.ndarray, " task"],
    reward: Float[np.ndarray, " task"],
    is_gaussian: bool,
    ends_early: bool,
) -> Bool[np.ndarray, " run"]:
    """Add one step's log-likelihood, and mark the runs in which no candidate allowed it."""
    refuted = np.empty(len(runs), np.bool_)
    for place, task in enumerate(runs):
        s = state[task]
        a = action[task]
        s_next = arrival[task]
        count = live[task]
        which = held[task, :count]
        logs = log_likelihood[task, :count]
        if ends_early:
            _add(logs, endings[ended[task], s_next], which)
        if is_gaussian:
            given = min(s_next, means.shape[2] - 1)
            r = reward[task]
            mean = means[s, a, given]
            scale = scales[s, a, given]
            for slot in range(count):
                z = (r - mean[which[slot]]) * scale[which[slot]]
                logs[slot] -= min(HALF * z * z, np.float32(-IMPOSSIBLE))
        best = _add(logs, outcomes[s, a, s_next, paid[task]], which)
        for slot in range(count):
            logs[slot] -= best
        refuted[place] = best < IMPOSSIBLE / 2
    return refuted


@njit(fastmath=FAST, forceinline=True)
def _add(
    logs: Row, row: Float[np.ndarray, " candidate"], which: Int[np.ndarray, " slot"]
) -> np.float32:
    """Return the largest sum."""
    best = np.float32(-1e38)
    for slot in range(len(logs)):
        total = logs[slot] + row[which[slot]]
        logs[slot] = total
        best = total if total > best else best
    return best


@njit(fastmath=FAST, forceinline=True)
def _weigh(copies: Row, log_likelihood: Row, sharpness: float, weights: Row) -> np.float32:
    """Fill in the weights and return their total.

    exp(x) is exp(x/256)²⁵⁶, by a short series: within 10⁻⁴ down to x = −20, and several
    times faster than the library's, which Numba calls for one number at a time.
    """
    total = ZERO
    factor = np.float32(sharpness / 256)
    for slot in range(len(copies)):
        # Any lower, and the weight would be a subnormal number, which is slow.
        x = max(factor * log_likelihood[slot], np.float32(-0.25))
        y = ONE + x * (ONE + x * (HALF + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
        for _ in range(8):
            y *= y
        weights[slot] = copies[slot] * y
        total += weights[slot]
    return total


@njit(fastmath=FAST, forceinline=True)
def _sum(values: Row) -> np.float32:
    total = ZERO
    for slot in range(len(values)):
        total += values[slot]
    return total


@njit()
def _draw(
    held: Int[np.ndarray, "task slot"],
    copies: Rows,
    log_likelihood: Rows,
    live: Int[np.ndarray, " task"],
    runs: Int[np.ndarray, " run"],
    offsets: Float[np.ndarray, " task"],
    draws: int,
    sharpness: float,
) -> Int[np.ndarray, "run draw"]:
    """A draw finds its stretch of the weights first, and then reads only that."""
    drawn = np.empty((len(runs), draws), np.int64)
    weights = np.empty_like(copies[0])
    before = np.zeros(len(weights) // STRETCH + 2)
    for place, task in enumerate(runs):
        count = live[task]
        _weigh(copies[task, :count], log_likelihood[task, :count], sharpness, weights)
        stretches = (count - 1) // STRETCH + 1
        for n in range(stretches):
            before[n + 1] = before[n] + _sum(
                weights[n * STRETCH : min((n + 1) * STRETCH, count)]
            )
        n = 0
        slot = 0
        running = 0.0
        for draw in range(draws):
            threshold = (draw + offsets[task]) / draws * before[stretches]
            while n + 1 < stretches and before[n + 1] <= threshold:
                n += 1
                slot = n * STRETCH
                running = before[n]
            while slot + 1 < count and running + weights[slot] <= threshold:
                running += weights[slot]
                slot += 1
            drawn[place, draw] = held[task, slot]
    return drawn


@njit(fastmath=FAST, error_model="numpy")
def _thin(
    held: Int[np.ndarray, "task slot"],
    copies: Rows,
    log_likelihood: Rows,
    live: Int[np.ndarray, " task"],
    size: int,
    offsets: Float[np.ndarray, " task"],
) -> None:
    """Rejection control (Liu, Chen and Wong 1998), which leaves every weight unbiased.

    A candidate that has a share p of the threshold's weight survives with probability p,
    and then stands for 1/p times its copies.
    """
    weights = np.empty_like(copies[0])
    chances = np.empty(copies.shape[1], np.int32)
    for task in np.flatnonzero(live > UNTHINNED):
        count = live[task]
        which = held[task]
        copied = copies[task]
        logs = log_likelihood[task]
        total = _weigh(copied[:count], logs[:count], 1.0, weights)
        scale = np.float32(SURE * UNLIKELY * size / total)
        sure = np.float32(SURE)
        for slot in range(count):
            chances[slot] = np.int32(min(weights[slot] * scale, sure))
            copied[slot] *= sure / max(np.float32(chances[slot]), ONE)
        # A slot is overwritten until the chances add up to one more survivor: no branch.
        credit = np.uint64(offsets[task] * SURE)
        for slot in range(count):
            kept = credit // np.uint64(SURE)
            which[kept] = which[slot]
            logs[kept] = logs[slot]
            copied[kept] = copied[slot]
            credit += np.uint64(chances[slot])
        live[task] = credit // np.uint64(SURE)
