"""Gittins indices: the sure reward λ per step that is worth as much as an arm.

Going on with the arm is worth C = mean − λ + γ·E[max(0, C′)] more than retiring on λ.
The index is the λ at which C is zero.
"""

import math
from functools import lru_cache

import numpy as np
from jaxtyping import Float, Int
from scipy.special import ndtr

from baselines.compiling import njit

# Spaced evenly in arcsin √λ, in which every Beta posterior of one size has one width.
SURE_REWARDS = np.sin(np.linspace(0, np.pi / 2, 193)) ** 2
# Tuning and shifts ask for several discounts or lengths in turn.
TABLES_KEPT = 8


def bernoulli_index(a: float, b: float, depth: int, discount: float = 1.0) -> float:
    """Return one Beta(a, b) arm's index, to ten digits.

    Without a discount, `depth` is the number of pulls left. With one, it is the number
    after which learning stops.
    """

    def advantage(sure: float) -> float:
        means = (a + np.arange(depth + 1)) / (a + b + depth)
        worth = (means - sure) / (1 - discount) if discount < 1 else 0 * means
        for pulls in reversed(range(depth)):
            p = (a + np.arange(pulls + 1)) / (a + b + pulls)
            later = np.maximum(worth, 0)
            worth = p - sure + discount * (p * later[1:] + (1 - p) * later[:-1])
        return worth[0]

    from scipy.optimize import brentq  # Slow to import, and every command imports this.

    return brentq(advantage, 0, 1, xtol=1e-11)


def lookahead(discount: float) -> int:
    """Return the depth beyond which the discount leaves a thousandth of the weight."""
    return math.ceil(math.log(1e-3) / math.log(discount))


@lru_cache(maxsize=TABLES_KEPT)
def bernoulli_table(
    pulls: int, discount: float | None
) -> tuple[Int[np.ndarray, " knot"], Float[np.ndarray, "knot state"]]:
    """Return indices for a whole run, within about 0.001, at some numbers of pulls left.

    State n(n + 1)/2 + s has n pulls and s successes. A discounted index has one knot.
    """
    if discount is not None:
        knot = np.array([1])
        return knot, _calibrate(knot, pulls + lookahead(discount), pulls, discount)
    knots = [1]
    while knots[-1] < pulls:
        knots.append(knots[-1] + max(min(knots[-1] // 7, pulls // 16), 1))
    depth = pulls + int(np.diff(knots).max(initial=0))
    return np.array(knots), _calibrate(np.array(knots), depth, pulls, 1.0)


@njit()
def _calibrate(
    knots: Int[np.ndarray, " knot"], depth: int, pulls: int, discount: float
) -> Float[np.ndarray, "knot state"]:
    """Raise λ step by step, and note where each state's C changes sign."""
    stored = pulls * (pulls + 1) // 2
    index = np.zeros((len(knots), stored), np.float32)
    last_positive = np.zeros_like(index)
    worth = np.empty((depth + 1) * (depth + 2) // 2, np.float32)
    for rung in range(len(SURE_REWARDS)):
        sure = SURE_REWARDS[rung]
        lower = SURE_REWARDS[max(rung - 1, 0)]
        worth[:] = 0
        if discount < 1:
            # At the full depth learning stops, and an arm pays its mean for ever.
            means = np.arange(1, depth + 2) / (depth + 2)
            worth[-depth - 1 :] = (means - sure) / (1 - discount)
            for n in range(depth - 1, -1, -1):
                _back_up(worth, n, sure, discount)
        left = 1 if discount < 1 else 0
        for knot in range(len(knots)):
            while left < knots[knot]:
                left += 1
                # In this order, row n + 1 still holds its values for one pull fewer.
                for n in range(depth - left + 1):
                    _back_up(worth, n, sure, 1.0)
            for state in range(stored):
                before = last_positive[knot, state]
                if before > 0 >= worth[state]:
                    crossing = before / (before - worth[state])
                    index[knot, state] = lower + (sure - lower) * crossing
                last_positive[knot, state] = worth[state]
    return index


@njit(inline="always")
def _back_up(worth: Float[np.ndarray, " state"], n: int, sure: float, discount: float) -> None:
    """Compute C for the states with n pulls, from those with n + 1."""
    start = n * (n + 1) // 2
    row = worth[start:]
    failed = worth[start + n + 1 :]
    succeeded = worth[start + n + 2 :]
    zero = np.float32(0)
    step = np.float32(1 / (n + 2))
    for s in range(n + 1):
        p = np.float32(np.int32(s + 1)) * step
        low = max(failed[s], zero)
        high = max(succeeded[s], zero)
        row[s] = p - np.float32(sure) + np.float32(discount) * (low + p * (high - low))


@lru_cache(maxsize=TABLES_KEPT)
def gaussian_table(
    prior_pulls: float, pulls: int, discount: float | None
) -> Float[np.ndarray, "pulls left"]:
    """Return the index less the mean, in posterior standard deviations.

    Row n is for n pulls so far, and column m for m + 1 pulls left; a discounted index has
    one column. The prior is worth `prior_pulls` observations.
    """
    depth = pulls + (lookahead(discount) if discount else 0)
    # The grid of the mean less λ, in posterior standard deviations.
    z = np.linspace(-5.5, 5.5, 2 * max(300, int(7 * math.sqrt(depth + prior_pulls))) + 1)
    # What follows this pull, in discounted steps.
    later = np.array([discount / (1 - discount)]) if discount else np.arange(pulls)
    # Knowing the arm would earn this per step. It is smooth and a martingale, so only
    # the shortfall from it, which vanishes at both ends, needs integrating.
    informed = (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))[:, None]
    shortfall = np.zeros((len(z), len(later)))
    table = np.zeros((pulls, len(later)))
    for n in reversed(range(depth)):
        shrink = math.sqrt((prior_pulls + n) / (prior_pulls + n + 1))
        move = math.sqrt(1 - shrink**2)
        distance = np.minimum(((shrink * z - z[:, None]) / move) ** 2, 200)
        kernel = np.exp(-distance / 2) * (
            shrink**2 * (z[1] - z[0]) / (move * math.sqrt(2 * math.pi))
        )
        if discount:
            expected = discount * kernel @ shortfall
        else:
            expected = np.pad(kernel @ shortfall[:, : pulls - n - 1], ((0, 0), (1, 0)))
        steps = later[: expected.shape[1]]
        worth = z[:, None] + steps * informed + expected
        shortfall = np.maximum(worth, 0) - (1 + steps) * informed
        if n < pulls:
            above = (worth > 0).argmax(axis=0)
            column = np.arange(len(steps))
            high = worth[above, column]
            low = worth[above - 1, column]
            table[n, column] = (z[1] - z[0]) * high / (high - low) - z[above]
    return table
