"""From a test's results, period by period, to the totals that priors and agents read."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import ndtri, stdtrit

from baselines.batched.beliefs import Totals
from baselines.batched.periods import PerCell, drift_weight, effective_totals, worth_under_drift
from baselines.batched.sales import sale_sizes

# An arm's variance is drawn toward the pooled one, as if by so many outcomes.
POOLING = 4
# A pooled deviation that rests on few outcomes is widened, to give Student's t at this chance.
MATCHED = 0.95

# The periods that are totals over an unknown stretch of time.
IsBare = Bool[np.ndarray, " period"]


class Cells(NamedTuple):
    """Each arm's results in each period."""

    trials: PerCell
    sums: PerCell
    # Of the outcomes' distances from their cell's mean.
    squares: PerCell

    @property
    def means(self) -> PerCell:
        return self.sums / np.maximum(self.trials, 1)

    def joined(self, starts: Int[np.ndarray, " group"]) -> Self:
        """Join each run of periods that begins at one of these."""
        trials, sums = (np.add.reduceat(each, starts) for each in (self.trials, self.sums))
        lengths = np.diff(starts, append=len(self.trials))
        means = np.repeat(sums / np.maximum(trials, 1), lengths, axis=0)
        squares = self.squares + self.trials * (self.means - means) ** 2
        return type(self)(trials, sums, np.add.reduceat(squares, starts))


class Evidence(NamedTuple):
    totals: Totals
    # How many of its trials a typical pull is worth.
    trials_per_pull: float = 1.0
    is_sales: bool = False
    # How far the totals allow for a moving base rate, from 0 to 1.
    drift_weight: float = 1.0


def of_rates(
    trials: PerCell, successes: PerCell, is_bare: IsBare, pulls_left: float | None = None
) -> Evidence:
    """With `pulls_left`, they are for a split, and pool the periods as far as is safe."""
    rates = (successes + 0.5) / (trials + 1)
    worth = _worth(trials, trials * rates * (1 - rates), is_bare)
    count, total = effective_totals(worth * trials, worth * successes, is_rate=True)
    if pulls_left is None:
        return Evidence(Totals(count[:, None], total[:, None]))
    weight = drift_weight(trials, successes, pulls_left)
    count = weight * count + (1 - weight) * (worth * trials).sum(axis=0)
    total = weight * total + (1 - weight) * (worth * successes).sum(axis=0)
    return Evidence(Totals(count[:, None], total[:, None]), drift_weight=weight)


def of_sales(cells: Cells, is_bare: IsBare, as_rates: bool) -> Evidence:
    """Count revenue in a unit c, as successes whose rate is r = mean / c.

    An arm whose sales have size s has the variance mean (s - mean), where the successes would
    have mean (c - mean). So each of its pulls counts as (c - mean) / (s - mean) trials.
    """
    trials, sums, squares = cells
    arm_trials = trials.sum(axis=0)
    arm_sums = sums.sum(axis=0)
    raw_squares = (squares + sums * cells.means).sum(axis=0)
    sizes = sale_sizes(arm_trials, arm_sums, raw_squares)
    means = arm_sums / np.maximum(arm_trials, 1)
    usual_size = raw_squares.sum() / arm_sums.sum() if arm_sums.any() else 1.0
    # No arm's or period's rate may come near 1.
    precision = 1 / (sizes - means)
    period_means = (sums @ precision) / (trials @ precision)
    unit = max(usual_size, 2 * means.max(), 2 * period_means.max(initial=0))
    weight = (unit - means) * precision

    rates = (sums / unit + 0.5 / weight).clip(max=trials / 2) / (trials + 1 / weight)
    worth = weight * _worth(trials, weight * trials * rates * (1 - rates), is_bare)
    count, total = effective_totals(worth * trials, worth * sums / unit, is_rate=True)
    if as_rates:
        return Evidence(Totals(count[:, None], total[:, None]), unit / usual_size, True)

    # For a prior on amounts, take the Gaussian with about the same variance.
    usual_rate = (total.sum() + 0.5) / (count.sum() + 1)
    rate = (total + 1) / (count + 1 / usual_rate)
    usual_variance = usual_rate * (1 - usual_rate)
    weight = usual_variance / (rate * (1 - rate))
    noise = unit * np.sqrt([usual_variance])
    totals = Totals((weight * count)[:, None], (weight * total * unit)[:, None], noise)
    return Evidence(totals, unit / usual_size, True)


def of_amounts(cells: Cells, is_bare: IsBare) -> Evidence:
    """Gaussian outcomes. A noisier arm counts as having fewer trials at the pooled noise."""
    trials, sums, _ = cells
    squares = cells.squares.sum(axis=0)
    freedom = (trials - 1).clip(0).sum(axis=0)
    if squares.any():
        # An arm with only zeros has shown nothing of how large its amounts can be.
        freedom[(squares == 0) & ~sums.any(axis=0)] = 0
    # Until an arm has varied, the differences between arms might all be noise.
    between = np.ptp(cells.means[trials > 0]) ** 2 if trials.any() else 0
    pooled = squares.sum() / max(freedom.sum(), 1) or between or 1
    weight = pooled * (freedom + POOLING) / (squares + POOLING * pooled)
    widening = stdtrit(max(freedom.sum(), 1), MATCHED) / ndtri(MATCHED)
    noise = widening * np.sqrt(pooled)

    # Amounts drift as many deviations as a rate of one half does.
    worth = weight * _worth(trials, weight * trials / 4, is_bare)
    origin = sums.sum() / max(trials.sum(), 1)
    centred = (sums - origin * trials) / noise
    count, total = effective_totals(worth * trials, worth * centred, is_rate=False)
    total = total * noise + origin * count
    return Evidence(Totals(count[:, None], total[:, None], np.array([noise])))


def _worth(trials: PerCell, information: PerCell, is_bare: IsBare) -> Float[np.ndarray, "..."]:
    worth = np.ones(trials.shape)
    for period in np.flatnonzero(is_bare):
        worth[period] = worth_under_drift(trials[period], information[period])
    return worth
