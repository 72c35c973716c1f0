"""The baselines. Each returns every arm's share of the next batch."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from baselines.batched.beliefs import Belief, PerArm, PerTask, Totals, leaders
from baselines.batched.posterior import best_of_gaussians, best_under_generic
from baselines.options import Share, options
from baselines.ranges import Range, Ranges

# The explorer trains on runs of up to so many batches, and takes finer ones for those.
FINEST = 128


class Batch(NamedTuple):
    """All that an agent knows as a batch begins."""

    totals: Totals
    belief: Belief
    # In pulls: this batch, and what remains with it.
    size: PerTask
    left: PerTask
    # The shares of the batch before.
    previous: PerArm
    # For a rule that draws.
    rng: np.random.Generator | None = None

    @property
    def done(self) -> PerTask:
        return self.totals.trials.sum(axis=0)

    @property
    def later(self) -> PerTask:
        """The share of the run that comes after this batch."""
        return (self.left - self.size) / (self.left + self.done)


Shares = Callable[[Batch], PerArm]


class Agent(NamedTuple):
    """At the end, it picks the arm whose mean it believes highest."""

    believe: Callable[[Totals], Belief]
    shares: Shares


class Rule(Protocol):
    """A baseline also has `ranges`, where its options are tuned."""

    def shares(self, batch: Batch) -> PerArm: ...


@options
class Even:
    """The classical A/B test."""

    ranges: ClassVar[Ranges] = {}

    def shares(self, batch: Batch) -> PerArm:
        return leaders(0 * batch.previous)


@options
class ExploreThenCommit:
    """Split evenly for a share of the run, and then keep to the leader."""

    ranges: ClassVar[Ranges] = {"share": Range(low=0.1, high=0.6, scale="logit")}

    share: Share = 0.2

    def shares(self, batch: Batch) -> PerArm:
        explores = batch.done + batch.size / 2 <= self.share * (batch.done + batch.left)
        has_committed = batch.previous.max(axis=0) == 1
        chosen = np.where(has_committed, batch.previous, leaders(batch.belief.mean))
        return np.where(explores, 1 / len(chosen), chosen)


@options
class SuccessiveElimination:
    """Split evenly among the remaining arms.

    An arm is dropped for good once its interval lies below another remaining arm's.
    """

    ranges: ClassVar[Ranges] = {"width": Range(low=0.1, high=1.6)}

    # In standard deviations.
    width: NonNegativeFloat = 1.0

    def shares(self, batch: Batch) -> PerArm:
        mean = batch.belief.mean
        margin = self.width * batch.belief.sd
        # Before the first batch all shares are zero, and every arm remains.
        remains = leaders(batch.previous) > 0
        highest_lower_bound = np.where(remains, mean - margin, -np.inf).max(axis=0)
        remains &= mean + margin >= highest_lower_bound
        return remains / remains.sum(axis=0)


@options
class UCB:
    """Each pull goes to the highest bound, which narrows with the batch's earlier pulls."""

    ranges: ClassVar[Ranges] = {"bonus": Range(low=0.3, high=3)}

    bonus: PositiveFloat = 1.0
    # The bonus is multiplied by the share of the run that is left, to this power.
    fade: NonNegativeFloat = 0.0

    def shares(self, batch: Batch) -> PerArm:
        mean, sd, noise = batch.belief
        width = self.bonus * (batch.later + 1e-6) ** self.fade * noise
        known = (noise / sd) ** 2
        # Bisect for the level to which the batch can bring all the bounds down.
        low, high = (
            (mean + width / np.sqrt(known + pulls)).max(axis=0)
            for pulls in (batch.size, batch.size / len(mean))
        )
        for _ in range(10):
            level = (low + high) / 2
            is_low = ((width / (level - mean)) ** 2 - known).clip(0).sum(axis=0) > batch.size
            low = np.where(is_low, level, low)
            high = np.where(is_low, high, level)
        pulls = ((width / (low - mean)) ** 2 - known).clip(0) + 1e-12
        return pulls / pulls.sum(axis=0)


@options
class Thompson:
    """Shares are the chances of being best, under Beta(1, 1) or flat priors."""

    ranges: ClassVar[Ranges] = {}

    def shares(self, batch: Batch) -> PerArm:
        return best_under_generic(batch.totals, points=16, reach=4)


@options
class SharpenedThompson:
    """Thompson sampling from a Gaussian posterior whose deviations are scaled."""

    ranges: ClassVar[Ranges] = {"scale": Range(low=0.1, high=1)}

    scale: PositiveFloat = 1.0

    def shares(self, batch: Batch) -> PerArm:
        return _chances(batch.belief, self.scale)


@options
class FadingThompson:
    """Its scale also falls with the share of the run that is left, to the power `fade`."""

    ranges: ClassVar[Ranges] = {
        "scale": Range(low=0.25, high=1.5),
        "fade": Range(low=0.25, high=4),
    }

    scale: PositiveFloat = 1.0
    fade: NonNegativeFloat = 1.0

    def shares(self, batch: Batch) -> PerArm:
        return _chances(batch.belief, self.scale * batch.later**self.fade + 1e-6)


@options
class TopTwo:
    """Thompson's draw with probability `leader`, or else another arm's (Russo 2016)."""

    ranges: ClassVar[Ranges] = {"leader": Range(low=0.3, high=0.95, scale="logit", most=0.999)}

    leader: Share = 0.5

    def shares(self, batch: Batch) -> PerArm:
        best = _chances(batch.belief, 1.0) + 1e-9
        best /= best.sum(axis=0)
        odds = best / (1 - best)
        shares = best * (self.leader + (1 - self.leader) * (odds.sum(axis=0) - odds))
        return shares / shares.sum(axis=0)


def _chances(belief: Belief, scale: float | PerTask) -> PerArm:
    return best_of_gaussians(belief._replace(sd=scale * belief.sd))


# A label with this ending has the fitted prior, and any other a generic one.
FITTED = "_fitted"
EITHER_PRIOR: dict[str, Any] = {
    "even": Even,
    "explore_then_commit": ExploreThenCommit,
    "successive_elimination": SuccessiveElimination,
    "ucb": UCB,
    "sharpened_thompson": SharpenedThompson,
    "fading_thompson": FadingThompson,
    "top_two": TopTwo,
}
RULES: dict[str, Any] = {"thompson": Thompson} | {
    name + ending: rule for name, rule in EITHER_PRIOR.items() for ending in ("", FITTED)
}
