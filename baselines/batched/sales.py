"""Revenue as it is: most visitors buy nothing, and a few sales are very large.

Amounts x carry as much evidence as k = (Σx)² / Σx² equal sales of size s = Σx² / Σx, since
those have the same mean and variance. So revenue can be read as a rate of sales. That
likelihood is skewed, as it should be: an arm that has sold little may yet be good.
"""

import numpy as np
from jaxtyping import Float

PerCell = Float[np.ndarray, "period arm"]
PerArm = Float[np.ndarray, " arm"]

# An arm's size of sale is raised toward the pooled one, as if by so many sales.
POOLING = 4
# Before an arm has sold, the size of its sales has a power-law tail with this index. The tail
# ends near so many times the pooled size.
TAIL = 0.35
LARGEST = 150
# The likelihood ratio at which deviations are too much alike to come from rare sales.
TOO_ALIKE = 3


def are_sales(trials: PerCell, sums: PerCell, squares: PerCell) -> bool:
    """Whether these totals look like those of amounts that are often zero and never negative.

    `squares` are of the outcomes' distances from their cell's mean.
    """
    if (sums < 0).any():
        return False
    if not sums.any():
        return not squares.any()
    raw_squares = squares + sums**2 / np.maximum(trials, 1)
    # Without negative amounts k is at least 1. Half of that allows for rounded means.
    if (sums.sum(axis=0) ** 2 < raw_squares.sum(axis=0) / 2).any():
        return False
    # If most amounts are zero, then the deviation exceeds the mean.
    if squares.sum() <= (raw_squares - squares).sum():
        return False
    has_spread = trials > 1
    if has_spread.sum() < 2 or not (squares[has_spread].all() and sums[has_spread].all()):
        return True

    # A Gaussian's log deviation has variance 1 / 2n. Rare sales add 1 / 4k to that.
    count = trials[has_spread]
    log_sd = np.log(squares[has_spread] / (count - 1)) / 2
    sales = count * sums.sum() ** 2 / (raw_squares.sum() * trials.sum())
    gaussian = _log_evidence(log_sd, 1 / (2 * count))
    rare = _log_evidence(log_sd, 1 / (2 * count) + 1 / (4 * sales))
    return bool(gaussian - rare < np.log(TOO_ALIKE))


def sale_sizes(trials: PerArm, sums: PerArm, raw_squares: PerArm) -> PerArm:
    """Return the size of sale at which each arm's revenue is counted. Larger is less certain.

    An arm's own size s is raised toward the pooled one, since a small sample usually misses
    the tail. It is then multiplied by 1 + 1/k, since it rests on only k sales.

    An arm with no sale may sell something rarer and dearer. If it would have had λ sales of
    the pooled size, it counts as missing only TAIL log(1 + λ / TAIL) + (m λ / LARGEST)², and
    never more than λ. The more arms m have sold, the less likely that this one is so different.
    """
    has_sold = sums > 0
    if not has_sold.any():
        return np.ones(len(trials))
    pooled = raw_squares.sum() / sums.sum()
    sizes = np.empty(len(trials))

    own = raw_squares[has_sold] / sums[has_sold]
    sales = sums[has_sold] / own
    drawn = (sales * own + POOLING * pooled) / (sales + POOLING)
    sizes[has_sold] = np.maximum(own, drawn) * (1 + 1 / sales)

    mean = sums.sum() / trials[has_sold].sum()
    expected = np.maximum(trials[~has_sold], 1) * mean / pooled
    missed = TAIL * np.log1p(expected / TAIL) + (has_sold.sum() * expected / LARGEST) ** 2
    sizes[~has_sold] = pooled * np.maximum(expected / missed, 1)
    return sizes


def _log_evidence(
    values: Float[np.ndarray, " cell"], variances: Float[np.ndarray, " cell"]
) -> float:
    """Of Gaussian values that share an unknown mean, up to a constant."""
    precision = (1 / variances).sum()
    misfit = (values - (values / variances).sum() / precision) ** 2 / variances
    return -(misfit.sum() + np.log(variances).sum() + np.log(precision)) / 2
