"""What totals say of each arm, in Gaussian summaries that are quick to compute.

`Prior.belief` also runs on tensors, so that the explorer can be trained through it.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit

PerArm = Float[Any, "arm task"]
PerTask = Float[Any, " task"]

# The log spreads, in standard deviations of their prior, over which a belief averages.
NODES = np.linspace(-3, 3, 9)
# So that an untried arm has a mean and a variance.
TINY = 1e-9


class Totals(NamedTuple):
    trials: PerArm
    # Of the outcomes: for rates, the successes.
    sums: PerArm
    # The standard deviation of one outcome, or None if each is 0 or 1.
    noise: PerTask | None = None


class Belief(NamedTuple):
    """Each arm's posterior mean and standard deviation, and the deviation of one outcome."""

    mean: PerArm
    sd: PerArm
    noise: PerArm


class Prior(NamedTuple):
    """A test has a level and a spread, and its arms are N(level, spread²).

    They are log-odds or, for continuous outcomes, means in units of the test's noise. The
    level and the log spread are jointly Gaussian, so over tests the arms have heavy tails.
    """

    is_binary: bool
    level: float
    # Given the spread.
    level_sd: float
    # The median, and the standard deviation of its logarithm.
    spread: float
    spread_sd: float
    # How far the level rises with each standard deviation of the log spread.
    slope: float = 0.0

    def at(self, node: Any) -> tuple[Any, Any]:
        """Return the level's mean and the spread, so many deviations from the median spread."""
        return self.level + self.slope * node, self.spread * np.e ** (self.spread_sd * node)

    def sample(self, arms: int, tasks: int, rng: np.random.Generator) -> PerArm:
        """Draw rates, or means in units of the noise."""
        level, spread = self.at(rng.standard_normal(tasks))
        level = level + self.level_sd * rng.standard_normal(tasks)
        values = level + spread * rng.standard_normal((arms, tasks))
        return expit(values) if self.is_binary else values

    def is_far_from(self, totals: Totals) -> bool:
        """Whether one test's overall mean is over four deviations from the usual level."""
        level = self._observations(totals, np)[0].item()
        reach = 4 * np.linalg.norm([self.level_sd, self.slope, self.spread])
        return bool(totals.trials.sum() >= 100 and abs(level - self.level) > reach)

    def belief(self, totals: Totals, xp: Any = np) -> Belief:
        """Approximate the posterior, averaging over the spread τ.

        Given τ, an arm observed at y with precision p has the mean y − B (y − level), where
        the shrinkage B = 1 / (1 + p τ²) (Gelman et al. 2013, section 5.4).
        """
        origin, seen, precision = self._observations(totals, xp)
        nodes = xp.asarray(NODES[:, None, None], dtype=seen.dtype)
        level, spread = self.at(nodes)
        # An arm's observation is N(level, spread² + 1 / precision).
        shrinkage = 1 / (1 + precision * spread**2)
        weight = precision * shrinkage
        usual = level - origin
        certainty = weight.sum(1)[:, None] + self.level_sd**-2
        level = ((weight * seen).sum(1)[:, None] + usual * self.level_sd**-2) / certainty
        residual = seen - level
        misfit = (weight * residual**2 - xp.log(shrinkage)).sum(1)[:, None]
        misfit = misfit + xp.log(certainty) + ((level - usual) / self.level_sd) ** 2 + nodes**2
        chance = xp.exp((xp.amin(misfit, 0) - misfit) / 2)
        chance = chance / chance.sum(0)

        # How far each arm's estimate moves toward the level.
        shift = shrinkage * residual
        mean_shift = (chance * shift).sum(0)
        # Only differences matter, so the level's variance counts as against the best-known arm.
        from_level = (shrinkage - xp.amin(shrinkage, 1)[:, None]) ** 2 / certainty
        variance = (
            chance * (shrinkage * spread**2 + from_level + (shift - mean_shift) ** 2)
        ).sum(0)
        mean = origin + seen - mean_shift
        sd = xp.sqrt(variance)
        if totals.noise is not None:
            return Belief(mean * totals.noise, sd * totals.noise, totals.noise + 0 * sd)
        odds = xp.exp(mean.clip(-30, 30))
        outcome_variance = odds / (1 + odds) ** 2
        return Belief(odds / (1 + odds), sd * outcome_variance, xp.sqrt(outcome_variance))

    def _observations(self, totals: Totals, xp: Any) -> tuple[PerTask, PerArm, PerArm]:
        """Return an origin, and from there a Gaussian likelihood's centre and precision."""
        trials = totals.trials + TINY
        sums = totals.sums
        if totals.noise is not None:
            origin = (sums.sum(0) / totals.noise + TINY * self.level) / trials.sum(0)
            return origin, (sums / totals.noise - totals.trials * origin) / trials, trials
        # The binomial likelihood is expanded about a rate between the arm's and its test's.
        observed = (sums / trials).clip(0, 1)
        usual = float(expit(self.level))
        won = trials * observed
        lost = trials * (1 - observed)
        odds = (won.sum(0) + 0.5 / (1 - usual)) / (lost.sum(0) + 0.5 / usual)
        strength = self.at(self.spread_sd)[1] ** -2
        near = (won + strength * (1 + odds)) / (lost + strength * (1 + 1 / odds))
        rate = near / (1 + near)
        slope = sums - totals.trials * rate
        # For an arm that is far from there, a whole Newton step would overshoot.
        precision = xp.maximum(trials * rate / (1 + near), xp.abs(slope) / 2.5)
        return xp.log(odds), xp.log(near / odds) + slope / precision, precision


# For a test of which nothing is known, by whether its outcomes are binary.
BROAD = {True: Prior(True, 0.0, 4.0, 0.25, 1.1), False: Prior(False, 0.0, 1e6, 0.1, 1.4)}


def generic_belief(totals: Totals) -> Belief:
    """Independent arms, with Beta(1, 1) priors on rates and flat ones on means."""
    trials, sums, noise = totals
    if noise is not None:
        pooled = sums.sum(0) / (trials.sum(0) + TINY)
        sd = noise / np.sqrt(trials + 1e-4)
        return Belief((sums + TINY * pooled) / (trials + TINY), sd, noise + 0 * sd)
    mean = (sums + 1) / (trials + 2)
    deviation = np.sqrt(mean * (1 - mean))
    return Belief(mean, deviation / np.sqrt(trials + 3), deviation)


def leaders(values: PerArm, xp: Any = np) -> PerArm:
    """Return equal shares for the arms with the largest value."""
    is_top = (values == xp.amax(values, 0)) + 0 * values
    return is_top / is_top.sum(0)
