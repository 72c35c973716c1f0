"""The units in which the generalist reads a task's rewards, whatever their sign and scale."""

from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float

from baselines.tally import CERTAIN, Tally

# Without bounds, it allows for rewards so many times the largest that it has seen.
HEADROOM = 4.0
# A mean that is nearer to a level than this share of the largest differs by rounding alone.
ROUNDING = 1e-9


class Told(NamedTuple):
    """What the network is told of each task besides its tally, in arrays or tensors."""

    least_reward: Float[Any, " task"]
    most_reward: Float[Any, " task"]
    # Whether those two were given, and are not guesses.
    has_bounds: Float[Any, " task"]
    can_end: Float[Any, " task"]


class Units(NamedTuple):
    unit: Float[np.ndarray, "task 1 1"]
    # The columns are the fields of `Told`.
    told: Float[np.ndarray, "task 4"]

    @classmethod
    def of(
        cls,
        tally: Tally,
        bounds: Float[np.ndarray, "task 2"],
        ends_early: bool | Bool[np.ndarray, " task"],
    ) -> Self:
        """Bounds that are unknown are infinite. Others give way to the means observed."""
        means = tally.mean_rewards()
        known = np.isfinite(bounds).all(axis=-1)
        # A rare reward shows its size in the squares.
        sizes = np.sqrt(tally.reward_squares / np.maximum(tally.counts, 1))
        guess = HEADROOM * sizes.max(axis=(1, 2))
        guess[guess == 0] = 1
        low = np.where(known, np.minimum(bounds[:, 0], means.min(axis=(1, 2))), -guess)
        high = np.where(known, np.maximum(bounds[:, 1], means.max(axis=(1, 2))), guess)
        unit = np.maximum(-low, high)
        unit[unit == 0] = 1
        # A task may prove to end early, although nobody said so.
        ends = ends_early | (tally.counts >= CERTAIN).any(axis=(1, 2))
        told = Told(low / unit, high / unit, known, ends)
        return cls(unit[:, None, None], np.stack(told, axis=-1))

    def convert(self, tally: Tally) -> Tally:
        sums = tally.reward_sums / self.unit
        squares = tally.reward_squares / self.unit**2
        return tally._replace(reward_sums=sums, reward_squares=squares)


def origins(bounds: Float[np.ndarray, "task 2"]) -> Float[np.ndarray, " task"]:
    """Zero, or else the nearer bound. The bounds of a task that can end always hold zero."""
    return np.clip(0, *bounds.T)


def usual_reward(tally: Tally) -> Float[np.ndarray, "task 1 1"]:
    """The lower median of the tried pairs' means. Where rewards are sparse, most pay this."""
    is_tried = (tally.counts > 0).reshape(len(tally.counts), -1)
    means = np.where(is_tried, tally.mean_rewards().reshape(is_tried.shape), np.inf)
    tried = is_tried.sum(axis=1, keepdims=True)
    median = np.take_along_axis(np.sort(means), np.maximum(tried - 1, 0) // 2, axis=1)
    return np.where(tried > 0, median, 0)[..., None]


def centred(tally: Tally, level: Float[np.ndarray, "task 1 1"]) -> Tally:
    """Return the totals of reward − level. The network tells an exact zero from a near one."""
    means = tally.mean_rewards()
    largest = abs(means).max(axis=(1, 2), keepdims=True)
    sums = tally.reward_sums - level * tally.counts
    squares = (tally.reward_squares - level * (tally.reward_sums + sums)).clip(0)
    sums[abs(means - level) <= ROUNDING * largest] = 0
    return tally._replace(reward_sums=sums, reward_squares=squares)
