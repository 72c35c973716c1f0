"""The conjugate prior of PSRL."""

from dataclasses import dataclass

import numpy as np

from baselines.planning import MDPs
from baselines.priors.base import MDPPrior
from baselines.priors.rewards import ConjugateRewards
from baselines.tally import Tally


@dataclass(frozen=True)
class DirichletPrior(MDPPrior):
    """Independent Dirichlet transition rows, with `concentration` per successor."""

    concentration: float
    rewards: ConjugateRewards
    # How many times each observation counts.
    sharpness: float = 1.0

    def __str__(self) -> str:
        sharpened = f", evidence × {self.sharpness:g}" * (self.sharpness != 1)
        return f"Dirichlet({self.concentration:.3g}), {self.rewards}{sharpened}"

    def mean(self, tally: Tally) -> MDPs:
        tally = tally.scaled(self.sharpness)
        weights = self.concentration + tally.next_counts
        total = tally.counts + self.concentration * weights.shape[-1]
        return MDPs(weights / total[..., None], self.rewards.mean(tally))

    def sample(self, tally: Tally, rng: np.random.Generator) -> MDPs:
        tally = tally.scaled(self.sharpness)
        weights = rng.standard_gamma(self.concentration + tally.next_counts)
        weights /= np.einsum("tsan->tsa", weights)[..., None]
        return MDPs(weights, self.rewards.sample(tally, rng))
