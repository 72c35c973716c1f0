"""How the generalist looks for rewards larger than any seen, when it is given no range.

Its network takes the rewards so far for the task's scale, and would settle for a small one.
So its planner also uses R-max's rule (Brafman and Tennenholtz 2002): a pair is taken to pay
more until it has been tried. Nothing here depends on the rewards' unit or offset.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from dpt.methods.generalist.units import ROUNDING

# The constants of `optimism`.
SCALE = 100
DECAY = 4
MOST_TRIES = 12
# Means count as one level within a seventh of their range. A whole number would put round
# means on the boundaries, where rounding errors would decide.
LEVELS = 7.3
# A variance below this share of the squared range is a rounding error.
LEAST_NOISE = 1e-12


class Optimism(NamedTuple):
    """A pair with fewer than `tries` tries is taken to pay `bonus` / (count + 1)³ more."""

    bonus: float = 0.0
    tries: int = 1


def optimism(
    means: Float[np.ndarray, " tried_pair"],
    variances: Float[np.ndarray, " tried_pair"],
    tries_left: float,
    has_ended: bool,
) -> Optimism:
    """bonus = SCALE · g · (n − 1)⁺ / k^DECAY, where n is the steps left for each pair.

    g is how far the best mean stands above an ordinary one, and k is the number of levels
    below the best. Many levels show the scale well, and one hardly at all. A run that is too
    short to try every pair gets no bonus.

    While only two rewards have been seen, a large one may also be rare, so each pair gets
    √n / 2 tries. It gets one if a try can cost the rest of an episode.
    """
    span = np.ptp(means) if len(means) else 0
    if span == 0:
        return Optimism()
    shortfalls = means.max() - means
    below = shortfalls[shortfalls > ROUNDING * span]
    gap = max(np.median(shortfalls), below.min())
    levels = len(np.unique(np.round(LEVELS * shortfalls / span))) - 1
    bonus = SCALE * gap * max(tries_left - 1, 0) / levels**DECAY

    has_two_rewards = (
        np.ptp(below) <= ROUNDING * span and variances.max() <= LEAST_NOISE * span**2
    )
    if has_ended or not has_two_rewards:
        return Optimism(bonus)
    return Optimism(bonus, int(np.clip(np.sqrt(tries_left) / 2, 1, MOST_TRIES)))
