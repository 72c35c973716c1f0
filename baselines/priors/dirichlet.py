"""The conjugate prior of PSRL."""

from dataclasses import dataclass

import numpy as np

from baselines.planning import MDPs
from baselines.priors.base import ConjugateRewards, MDPPrior
from baselines.tally import Tally


@dataclass(frozen=True)
class DirichletPrior(MDPPrior):
    """Independent Dirichlet transition rows, with `concentration` α per successor.

    The posterior is P(· | s, a) ~ Dirichlet(α + n(s, a, ·)).
    """

    concentration: float
    rewards: ConjugateRewards

    def __str__(self) -> str:
        return f"Dirichlet({self.concentration:.3g}), {self.rewards}"

    def dirichlet(self) -> tuple[float, ConjugateRewards]:
        return self.concentration, self.rewards

    def weight(self, states: int) -> float:
        return self.concentration * states

    def mean(self, tally: Tally) -> MDPs:
        weights = self.concentration + tally.next_counts
        total = tally.counts + self.concentration * weights.shape[-1]
        return MDPs(weights / total[..., None], self.rewards.mean(tally))

    def sample(self, tally: Tally, rng: np.random.Generator) -> MDPs:
        weights = rng.standard_gamma(self.concentration + tally.next_counts)
        weights /= np.einsum("tsan->tsa", weights)[..., None]
        return MDPs(weights, self.rewards.sample(tally, rng))
