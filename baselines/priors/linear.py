"""Priors under which mean rewards are linear in known features."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from baselines.priors.base import Prior, Regression, RewardPrior
from baselines.priors.rewards import MIN_NOISE, GaussianRewards
from baselines.tally import Tally


@dataclass(frozen=True, eq=False)
class LinearPrior(Prior):
    """Parameters θ ~ N(0, variance·I), and Gaussian noise."""

    variance: float
    noise: float
    # False where θ only has this covariance, without being Gaussian.
    exact: bool = True

    def __str__(self) -> str:
        return f"θ ~ N(0, {self.variance:.3g}·I)"

    def noise_scale(self) -> float:
        return self.noise

    def exact_posterior(self) -> str | None:
        return "linear" if self.exact else None

    def regression(self) -> Regression:
        return Regression(max(self.noise, MIN_NOISE), self.variance, self.exact)


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearArms(LinearPrior, RewardPrior):
    """The same, for arms whose features never change."""

    features: Float[np.ndarray, "arm feature"]

    def over_arms(self) -> dict[str, RewardPrior]:
        return {"family": self, "per_arm": GaussianRewards(0.0, 1.0, self.noise)}

    def sample(self, tally: Tally, rng: np.random.Generator) -> Float[np.ndarray, "task 1 arm"]:
        """Draw θ ~ N(V⁻¹·Σ rφ, σ²·V⁻¹), where V = Σ φφᵀ + (σ²/variance)·I, and return φᵀθ."""
        phi = self.features
        noise = max(self.noise, MIN_NOISE)
        counts = tally.counts[:, 0]
        sums = tally.reward_sums[:, 0]
        ridge = noise**2 / self.variance
        outer_products = phi[:, :, None] * phi[:, None]
        gram = np.tensordot(counts, outer_products, 1) + ridge * np.eye(phi.shape[1])
        # Regressing on perturbed rewards, toward a prior draw, samples the posterior.
        perturbed = sums + noise * np.sqrt(counts) * rng.standard_normal(counts.shape)
        anchor = rng.normal(0, np.sqrt(self.variance), gram.shape[:2])
        theta = np.linalg.solve(gram, (perturbed @ phi + ridge * anchor)[..., None])[..., 0]
        return (theta @ phi.T)[:, None]
