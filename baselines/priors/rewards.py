"""Priors over mean rewards."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.special import betaincinv, log_ndtr, ndtri, ndtri_exp

from baselines.priors.base import ArmGrid, BanditPrior, ConjugateRewards, RewardPrior
from baselines.priors.best_arm import best_arm_probabilities
from baselines.tally import Tally

Means = Float[np.ndarray, "task state action"]

# Noise-free rewards are treated as almost noise-free, so that densities exist.
MIN_NOISE = 1e-6


@dataclass(frozen=True)
class BetaRewards(BanditPrior, ConjugateRewards):
    """Uniform means and Bernoulli rewards, in units of `scale` above `origin`.

    A reward within that range counts as a fraction of a success.
    """

    scale: float = 1.0
    origin: float = 0.0

    def __str__(self) -> str:
        return "Beta(1, 1)"

    def posterior(self, tally: Tally) -> tuple[Means, Means]:
        """Return each mean's Beta parameters: a = 1 + successes, and b = 1 + failures."""
        successes = tally.in_units(self.origin, self.scale).reward_sums
        # Noise can take a reward out of the range.
        successes = np.minimum(np.maximum(successes, 0), tally.counts)
        return 1 + successes, 1 + tally.counts - successes

    def sample(self, tally: Tally, rng: np.random.Generator) -> Means:
        # Two gammas are faster than `rng.beta`, most of all for untried pairs.
        a, b = rng.standard_gamma(np.array(self.posterior(tally)))
        return self.origin + self.scale * a / (a + b)

    def best_arm(self, tally: Tally) -> Float[np.ndarray, "task arm"]:
        a, b = self.posterior(tally)
        return best_arm_probabilities(a[:, 0], b[:, 0], beta=True)

    def mean(self, tally: Tally) -> Means:
        a, b = self.posterior(tally)
        return self.origin + self.scale * a / (a + b)

    def quantile(self, tally: Tally, order: float) -> Means:
        a, b = self.posterior(tally)
        # The inverse is slow, and many arms of a batch share their posterior.
        distinct, which = np.unique(a + 1j * b, return_inverse=True)
        return self.origin + self.scale * betaincinv(distinct.real, distinct.imag, order)[which]

    def grid(self, pulls: int) -> ArmGrid:
        x = _midpoints(0, 1, finest=0.1 / np.sqrt(pulls))
        return ArmGrid(x, np.zeros_like(x), np.log(x / (1 - x)), np.log(1 - x))


@dataclass(frozen=True)
class UniformGaussianRewards(BanditPrior):
    """Means `offset` + U[0, 1] and Gaussian noise: the posterior is a truncated normal."""

    noise: float
    offset: float = 0.0

    def __str__(self) -> str:
        return f"U[{self.offset:g}, {self.offset + 1:g}], noise {self.noise:g}"

    def noise_scale(self) -> float:
        return self.noise

    def likelihood(self, tally: Tally) -> tuple[Means, Means]:
        """Return the centre, less the offset, and the spread of the untruncated normal."""
        pulled = tally.counts > 0
        spread = max(self.noise, MIN_NOISE) / np.sqrt(tally.divisors())
        # On [0, 1], a normal this wide is uniform to nine digits.
        centre = np.where(pulled, tally.mean_rewards() - self.offset, 0.5)
        return centre, np.where(pulled, spread, 2e4)

    def sample(self, tally: Tally, rng: np.random.Generator) -> Means:
        centre, spread = self.likelihood(tally)
        # A plain normal draw is far cheaper, and is exact whenever it lands inside.
        means = centre + spread * rng.standard_normal(centre.shape)
        outside = (means < 0) | (means > 1)
        u = 1 - rng.random(outside.sum())
        means[outside] = _truncated_normal(centre[outside], spread[outside], u)
        return self.offset + means

    def best_arm(self, tally: Tally) -> Float[np.ndarray, "task arm"]:
        centre, spread = self.likelihood(tally)
        return best_arm_probabilities(centre[:, 0], spread[:, 0], beta=False)

    def quantile(self, tally: Tally, order: float) -> Means:
        centre, spread = self.likelihood(tally)
        far_side = np.where(centre < 0.5, 1 - order, order)
        return self.offset + _truncated_normal(centre, spread, far_side)

    def grid(self, pulls: int) -> ArmGrid:
        return _gaussian_grid(self.offset, self.offset + 1, self.noise, pulls)

    def over_arms(self) -> dict[str, RewardPrior]:
        matched = GaussianRewards(self.offset + 1 / 2, variance=1 / 12, noise=self.noise)
        return {"family": self, "moment_matched": matched}


@dataclass(frozen=True)
class GaussianRewards(BanditPrior, ConjugateRewards):
    """Gaussian means and Gaussian noise of known standard deviation."""

    location: float
    variance: float
    noise: float

    def __str__(self) -> str:
        return f"N({self.location:g}, {self.variance:.3g})"

    def noise_scale(self) -> float:
        return self.noise

    def posterior(self, tally: Tally) -> tuple[Means, Means]:
        """Return each mean's posterior mean μ and variance v, given the prior N(μ₀, v₀).

        1/v = 1/v₀ + n/σ², and μ = v·(μ₀/v₀ + Σr/σ²).
        """
        noise_variance = max(self.noise, MIN_NOISE) ** 2
        variance = 1 / (1 / self.variance + tally.counts / noise_variance)
        weighted = self.location / self.variance + tally.reward_sums / noise_variance
        return variance * weighted, variance

    def sample(self, tally: Tally, rng: np.random.Generator) -> Means:
        mean, variance = self.posterior(tally)
        return mean + np.sqrt(variance) * rng.standard_normal(mean.shape)

    def mean(self, tally: Tally) -> Means:
        return self.posterior(tally)[0]

    def best_arm(self, tally: Tally) -> Float[np.ndarray, "task arm"]:
        mean, variance = (moment[:, 0] for moment in self.posterior(tally))
        # Rescale until truncating to [0, 1] removes nothing.
        low = (mean - 8 * np.sqrt(variance)).min(axis=-1, keepdims=True)
        span = (mean + 8 * np.sqrt(variance)).max(axis=-1, keepdims=True) - low
        return best_arm_probabilities((mean - low) / span, np.sqrt(variance) / span, beta=False)

    def quantile(self, tally: Tally, order: float) -> Means:
        mean, variance = self.posterior(tally)
        return mean + np.sqrt(variance) * ndtri(order)

    def grid(self, pulls: int) -> ArmGrid:
        reach = 5 * np.sqrt(self.variance)
        grid = _gaussian_grid(self.location - reach, self.location + reach, self.noise, pulls)
        return grid._replace(
            log_prior=-((grid.means - self.location) ** 2) / (2 * self.variance)
        )


@dataclass(frozen=True)
class NormalGammaRewards(ConjugateRewards):
    """Unknown mean and noise, in units of `scale` above `origin` (Osband et al. 2013).

    The precision is τ ~ Gamma(1, 1) and the mean is N(1, 1/τ).
    """

    scale: float = 1.0
    origin: float = 0.0

    def __str__(self) -> str:
        return "normal-gamma"

    def mean(self, tally: Tally) -> Means:
        return (self.origin + self.scale + tally.reward_sums) / (1 + tally.counts)

    def sample(self, tally: Tally, rng: np.random.Generator) -> Means:
        """Draw τ ~ Gamma(1 + n/2, β), and then the mean from N((1 + Σr)/(n + 1), 1/((n + 1)τ)).

        The rate is β = 1 + Σ(r − r̄)²/2 + n·(r̄ − 1)²/(2(n + 1)).
        """
        tally = tally.in_units(self.origin, self.scale)
        n = tally.counts
        mean = tally.mean_rewards()
        deviations = np.maximum(tally.reward_squares - n * mean**2, 0)
        rate = 1 + deviations / 2 + n * (mean - 1) ** 2 / (2 * (n + 1))
        precision = rng.standard_gamma(1 + n / 2) / rate
        spread = 1 / np.sqrt((n + 1) * precision)
        return self.origin + self.scale * rng.normal((1 + n * mean) / (n + 1), spread)


def _midpoints(low: float, high: float, finest: float) -> Float[np.ndarray, " point"]:
    cells = int(np.clip((high - low) / finest, 128, 2048))
    return low + (high - low) * (np.arange(cells) + 0.5) / cells


def _gaussian_grid(low: float, high: float, noise: float, pulls: int) -> ArmGrid:
    noise = max(noise, MIN_NOISE)
    x = _midpoints(low, high, finest=0.7 * noise / np.sqrt(pulls))
    return ArmGrid(x, np.zeros_like(x), x / noise**2, -(x**2) / (2 * noise**2))


def _truncated_normal(
    centre: Float[np.ndarray, "*draw"],
    spread: Float[np.ndarray, "*draw"],
    u: Float[np.ndarray, "*draw"],
) -> Float[np.ndarray, "*draw"]:
    """Return the point of [0, 1] with mass `u` on the side farther from the centre.

    That side is the normal's tail, where its distribution function is accurate.
    """
    mirrored = centre < 0.5
    centre = np.where(mirrored, 1 - centre, centre)
    log_low = log_ndtr(-centre / spread)
    log_high = log_ndtr((1 - centre) / spread)
    z = ndtri_exp(log_high + np.log(u + (1 - u) * np.exp(log_low - log_high)))
    draws = np.clip(centre + spread * z, 0, 1)
    return np.where(mirrored, 1 - draws, draws)
