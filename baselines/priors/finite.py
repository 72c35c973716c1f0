"""A prior over a short list of MDPs, whose posterior can be enumerated."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.special import softmax, xlogy

from baselines.choice import categorical
from baselines.planning import MDPs
from baselines.priors.base import MDPPrior
from baselines.tally import Tally


@dataclass(frozen=True, eq=False)
class FinitePrior(MDPPrior):
    """Candidates with Bernoulli rewards, or one known MDP with any rewards."""

    candidates: MDPs
    weights: Float[np.ndarray, " candidate"]

    def __str__(self) -> str:
        count = len(self.weights)
        return "the instance itself" if count == 1 else f"the {count} candidate MDPs"

    def listed(self) -> MDPs:
        return self.candidates

    def posterior(self, tally: Tally) -> Float[np.ndarray, "task candidate"]:
        if len(self.weights) == 1:
            return np.ones((len(tally.counts), 1))
        transitions, rewards = self.candidates
        failures = tally.counts - tally.reward_sums
        log_likelihood = (
            xlogy(tally.next_counts[:, None], transitions).sum(axis=-1)
            + xlogy(tally.reward_sums[:, None], rewards)
            + xlogy(failures[:, None], 1 - rewards)
        ).sum(axis=(-2, -1))
        return softmax(np.log(self.weights) + log_likelihood, axis=-1)

    def sample(self, tally: Tally, rng: np.random.Generator) -> MDPs:
        drawn = categorical(self.posterior(tally), rng)
        return MDPs(self.candidates.transitions[drawn], self.candidates.rewards[drawn])
