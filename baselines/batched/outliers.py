"""One test's posterior, when some of its arms may be broken.

Under a `Prior`, one broken arm suggests that all the arms lie far apart, and chance gaps
between the others are then believed. So we average with a second model, in which the arms
below the widest gap are broken and say nothing about the spread of the rest.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit, logit

from baselines.batched.beliefs import BROAD, Belief, Prior, Totals
from baselines.batched.posterior import best_under, log_evidence

# The prior odds that an arm is broken, and how many usual spreads below the rest it then lies.
ODDS = 0.1
DISTANCE = 6
# An arm can be broken only if it trails the leader by so many standard deviations.
LEAST_LAG = 2


class Posterior(NamedTuple):
    prior: Prior
    # Of one test.
    totals: Totals
    # If no arm is broken.
    plain: Belief
    is_sound: Bool[np.ndarray, " arm"]
    # The chance that the others are broken.
    chance_broken: float

    @classmethod
    def of(cls, prior: Prior, totals: Totals) -> Self:
        plain = prior.belief(totals)
        is_sound = _above_widest_gap(plain)
        if is_sound.all():
            return cls(prior, totals, plain, is_sound, 0.0)
        sound = _of_arms(totals, is_sound)
        log_odds = log_evidence(prior, sound).item() - log_evidence(prior, totals).item()
        log_odds += _log_evidence_if_broken(_of_arms(totals, ~is_sound), sound)
        return cls(prior, totals, plain, is_sound, expit(log_odds))

    def belief(self) -> Belief:
        if not self.chance_broken:
            return self.plain
        mixed = np.array(self.plain)
        apart = np.array(self.prior.belief(_of_arms(self.totals, self.is_sound)))
        mixed[:, self.is_sound] += self.chance_broken * (apart - mixed[:, self.is_sound])
        return Belief(*mixed)

    def chance_best(self) -> Float[np.ndarray, " arm"]:
        """The sound arms' joint chance is that of the plain model, and is divided anew."""
        chances = best_under(self.prior, self.totals)
        if self.chance_broken > 1e-3:
            plain = chances[self.is_sound]
            apart = plain.sum() * best_under(self.prior, _of_arms(self.totals, self.is_sound))
            chances[self.is_sound] += self.chance_broken * (apart - plain)
        return chances


def _of_arms(totals: Totals, arms: Bool[np.ndarray, " arm"]) -> Totals:
    return Totals(totals.trials[arms], totals.sums[arms], totals.noise)


def _above_widest_gap(belief: Belief) -> Bool[np.ndarray, " arm"]:
    """Only gaps above arms that clearly trail count, and at least two arms are above."""
    mean = belief.mean[:, 0]
    variance = belief.sd[:, 0] ** 2
    lag = (mean.max() - mean) / np.sqrt(variance + variance[mean.argmax()])
    order = np.argsort(mean)
    gaps = np.diff(mean[order])[:-1] * (lag[order][:-2] > LEAST_LAG)
    if not gaps.any():
        return np.ones(len(mean), bool)
    return mean > mean[order[gaps.argmax()]]


def _log_evidence_if_broken(broken: Totals, sound: Totals) -> float:
    """Each broken arm is drawn by itself, widely about the sound arms' level."""
    is_binary = sound.noise is None
    if sound.noise is None:
        level = logit((sound.sums.sum() + 0.5) / (sound.trials.sum() + 1))
    else:
        level = sound.sums.sum() / sound.trials.sum() / sound.noise.item()
    wide = Prior(is_binary, level, 1e-3, DISTANCE * BROAD[is_binary].spread, 1.0)
    each = Totals(broken.trials.T, broken.sums.T, broken.noise)
    # `log_evidence` leaves out a constant, which is its value for no data.
    no_data = Totals(0 * each.trials, 0 * each.sums, broken.noise)
    return (np.log(ODDS) + log_evidence(wide, each) - log_evidence(wide, no_data)).sum()
