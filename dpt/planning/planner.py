"""Planning in the MDP that a belief expects, with a bonus for what is worth finding out.

A pair whose value has the posterior variance v gets the bonus c·√(v·w), where w grows with
the logarithm of the visits that are left, and vanishes as the run ends. That suits Gaussian
doubt, and misses what is rare and large. So a `Temperament` may add, under the root, the
squared worth of one lucky reward and of one lucky move.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from baselines.compiling import njit
from baselines.tally import CERTAIN, Tally
from dpt.planning.plans import Beliefs, Plans, Temperament

# Successors that are so much less likely than the likeliest are not listed. Nor, in a row of
# more than so many, are those with less than such a chance.
NEGLIGIBLE = 2e-3
LONG_ROW = 24
UNLIKELY = 0.03
# A plan looks no further once a step adds the same to every state's value, to within this.
SETTLED = 1e-4
# The columns of a pair's terms. First its mean reward, that reward's part of the squared bonus,
# and the move's part per variance of the next value.
REWARD = 0
DOUBT = 1
MOVE_DOUBT = 2
# The chances of the successors that are not listed, in each of the two pools, and of an end.
OLD = 3
NEW = 4
END = 5
# The share of a lucky move's worth that counts, and the visits at which it would pay.
LEAP = 6
LUCKY_VISITS = 7
IMPATIENCE = Temperament._fields.index("impatience")


class _Expected(NamedTuple):
    """The posterior means of some states' pairs, in one task."""

    terms: Float[np.ndarray, "pair term"]
    # Pair p's successors are the entries from `first[p]` to `first[p + 1]`.
    first: Int[np.ndarray, " pair+1"]
    successors: Int[np.ndarray, " entry"]
    chances: Float[np.ndarray, " entry"]
    row: Float[np.ndarray, " next_state"]


@njit()
def _room_for(pairs: int, states: int) -> _Expected:
    entries = pairs * min(states, max(LONG_ROW, int(1 / UNLIKELY))) + 1
    first = np.zeros(pairs + 1, np.uint32)
    successors = np.empty(entries, np.uint32)
    return _Expected(
        np.empty((pairs, 8)), first, successors, np.empty(entries), np.empty(states)
    )


@njit(fastmath=True)
def plan(
    plans: Plans, beliefs: Beliefs, tally: Tally, tasks: Int[np.ndarray, " due"], visits: float
) -> Float[np.ndarray, " due"]:
    """Fill these tasks' plans by backward induction. Returns the multiplications of each."""
    _, states, actions = tally.counts.shape
    expected = _room_for(states * actions, states)
    work = np.empty(len(tasks))
    q = np.empty(states * actions)
    for number, task in enumerate(tasks):
        is_new = plans.is_new[task]
        ends = False
        for s in range(states):
            is_new[s] = tally.counts[task, s].sum() == 0
        for s in range(states):
            ends |= _expect(expected, s * actions, plans, beliefs, tally, task, s, visits)
        sizes = max(states - is_new.sum(), 1), max(is_new.sum(), 1)
        values = plans.values[task]
        pooled = plans.pooled[task]
        depth = 0
        counts = tally.counts[task]
        impatience = plans.temperament[task, IMPATIENCE]
        tries = (counts * (counts < CERTAIN)).mean()
        plans.discount[task] = 1 / (1 + impatience / (1 + tries))
        bonus = plans.bonus[task]
        discount = plans.discount[task]
        while depth + 1 < len(values):
            # An episode that has ended gains nothing from a further step.
            least, most = (0.0, 0.0) if ends else (np.inf, -np.inf)
            pooled[depth + 1] = 0
            _back_up(q, expected, values, pooled, depth, bonus, discount)
            for s in range(states):
                best = -np.inf
                for pair in range(s * actions, (s + 1) * actions):
                    best = max(best, q[pair])
                values[depth + 1, s], pool = best, int(is_new[s])
                pooled[depth + 1, pool, 0] += best / sizes[pool]
                pooled[depth + 1, pool, 1] += best * best / sizes[pool]
                gain = best - values[depth, s]
                least = min(least, gain)
                most = max(most, gain)
            depth += 1
            if most - least < SETTLED * plans.unit[task]:
                break
        plans.depth[task] = depth
        work[number] = depth * (4.0 * len(q) + expected.first[-1]) + len(q) * states
    return work


@njit(fastmath=True)
def action_values(
    plans: Plans,
    beliefs: Beliefs,
    tally: Tally,
    tasks: Int[np.ndarray, " active"],
    visits: float,
    state: Int[np.ndarray, " task"],
    steps_after: int,
) -> Float[np.ndarray, "task action"]:
    """Back the plans up by one step with the present state's latest counts, in their units."""
    count, states, actions = tally.counts.shape
    expected = _room_for(actions, states)
    q = np.zeros((count, actions))
    for task in tasks:
        _expect(expected, 0, plans, beliefs, tally, task, state[task], visits)
        values = plans.values[task]
        pooled = plans.pooled[task]
        depth = min(steps_after, plans.depth[task])
        bonus = plans.bonus[task]
        discount = plans.discount[task]
        _back_up(q[task], expected, values, pooled, depth, bonus, discount)
        q[task] /= plans.unit[task]
    return q


@njit(fastmath=True, error_model="numpy")
def _back_up(
    q: Float[np.ndarray, " pair"],
    expected: _Expected,
    values: Float[np.ndarray, "steps_left state"],
    pooled: Float[np.ndarray, "steps_left 2 2"],
    depth: int,
    bonus: float,
    discount: float,
) -> None:
    """Fill `q`. A call for each pair would spend its time counting references to arrays."""
    terms, first, successors, chances, _ = expected
    for pair in range(len(q)):
        old = terms[pair, OLD]
        new = terms[pair, NEW]
        value = old * pooled[depth, 0, 0] + new * pooled[depth, 1, 0]
        square = old * pooled[depth, 0, 1] + new * pooled[depth, 1, 1]
        for entry in range(first[pair], first[pair + 1]):
            later = values[depth, successors[entry]]
            value += chances[entry] * later
            square += chances[entry] * later * later
        doubt = terms[pair, MOVE_DOUBT] * max(square - value * value, 0.0)
        if terms[pair, LEAP] > 0:
            excess = _exceed((0.0, 0.0, 0.0), terms[pair, END], -value)
            excess = _exceed(excess, old, pooled[depth, 0, 0] - value)
            excess = _exceed(excess, new, pooled[depth, 1, 0] - value)
            for entry in range(first[pair], first[pair + 1]):
                later = values[depth, successors[entry]]
                excess = _exceed(excess, chances[entry], later - value)
            lucky = terms[pair, LEAP] * luck(excess[0], excess[1], terms[pair, LUCKY_VISITS])
            # No move is better than a sure one to the best successor.
            doubt = min(doubt + lucky**2, (excess[2] / (bonus + 1e-9)) ** 2)
        doubt += terms[pair, DOUBT]
        q[pair] = terms[pair, REWARD] + bonus * np.sqrt(doubt) + discount * value


@njit(inline="always", fastmath=True)
def _exceed(
    excess: tuple[float, float, float], chance: float, amount: float
) -> tuple[float, float, float]:
    """Add an outcome to the mean, the mean square and the largest of what is above zero."""
    above = max(amount, 0.0) * (chance > 0)
    return excess[0] + chance * above, excess[1] + chance * above**2, max(excess[2], above)


@njit(inline="always", fastmath=True)
def _worth(visits: float, evidence: float) -> float:
    """Return w. Its root is fitted to a Gaussian arm's finite-horizon Gittins index."""
    return np.log1p(visits / (3 * (evidence + 1)) * visits / (visits + 8))


@njit(inline="always", fastmath=True)
def luck(gain: float, square: float, visits: float) -> float:
    """The Gittins bonus b of an outcome that one try reveals: b = visits·E[(excess − b)⁺].

    It is exact if there is one outcome above the mean, whose excess has these two moments.
    """
    return visits * gain * square / (square + visits * gain * gain + 1e-100)


@njit(fastmath=True)
def _expect(
    expected: _Expected,
    place: int,
    plans: Plans,
    beliefs: Beliefs,
    tally: Tally,
    task: int,
    s: int,
    visits: float,
) -> bool:
    """Write a state's pairs from `place` on, and return whether it may be terminal."""
    terms, first, successors, chances, row = expected
    _, states, actions = tally.counts.shape
    if tally.counts[task, s, 0] >= CERTAIN:
        terms[place : place + actions], first[place + 1 : place + actions + 1] = 0, first[place]
        return True
    is_new = tally.counts[task, s].sum() == 0
    ends = False
    reward, move, settling, prize, leap, untried, share, _ = plans.temperament[task]
    for a in range(actions):
        pair = place + a
        count = tally.counts[task, s, a]
        keenness = 1.0 if count else untried
        terms[pair, LUCKY_VISITS] = share * visits

        prior = beliefs.reward_weight[task, s, a]
        noise = beliefs.noise[task, s, a]
        total = prior * beliefs.reward[task, s, a] + tally.reward_sums[task, s, a]
        evidence = prior + count
        terms[pair, REWARD] = total / evidence
        terms[pair, DOUBT] = reward * noise / (evidence + settling) * _worth(visits, evidence)
        room = plans.ceiling[task] - terms[pair, REWARD]
        if prize > 0 and room > 0:
            # The next reward is taken to fill the room above its mean, as often as it can.
            variance = noise + noise / evidence
            gain = room * variance / (variance + room**2)
            lucky = luck(gain, gain * room, share * visits) / (evidence + 1)
            terms[pair, DOUBT] += (keenness * prize * lucky) ** 2
        if count < plans.known_after[task]:
            # Untried pairs come before those that are tried again.
            terms[pair, REWARD] += plans.optimism[task] / (count + 1) ** 3

        prior = beliefs.move_weight[task, s, a]
        evidence = prior + count
        gaussian = move * evidence / (evidence + settling)
        terms[pair, MOVE_DOUBT] = gaussian * _worth(visits, evidence) / (evidence + 1)
        terms[pair, LEAP] = keenness * leap / (evidence + 1)

        end = prior * beliefs.moves[task, s, a, states] * is_new
        largest = end
        whole = end
        listed = 0
        for n in range(states):
            row[n] = prior * beliefs.moves[task, s, a, n] + tally.next_counts[task, s, a, n]
            largest = max(largest, row[n])
            whole = whole + row[n]
        least = NEGLIGIBLE * largest
        for n in range(states):
            listed += row[n] >= least
        total = end = end * (end >= least)
        ends |= total > 0
        least = max(least, UNLIKELY * whole) if listed > LONG_ROW else least
        entry = np.int64(first[pair])
        old = 0.0
        new = 0.0
        for n in range(states):
            if row[n] >= least:
                successors[entry], chances[entry] = n, row[n]
                entry = entry + 1
                total = total + row[n]
            else:
                new += row[n] * plans.is_new[task, n]
                old += row[n] * (not plans.is_new[task, n])
        # The rest lead to their pools. If unlikely even together, they matter only to a leap.
        counts = leap > 0 or old + new > UNLIKELY * whole
        total += (old + new) * counts
        terms[pair, OLD], terms[pair, NEW] = old * counts / total, new * counts / total
        terms[pair, END] = end / total
        first[pair + 1] = entry
        for kept in range(first[pair], first[pair + 1]):
            chances[kept] /= total
    return ends
