"""The kinds of prior. `str(prior)` describes one for a table."""

from abc import ABC, abstractmethod

import numpy as np
from jaxtyping import Float

from baselines.planning import MDPs
from baselines.tally import Tally


class RewardPrior(ABC):
    """A prior over mean rewards, independent across states and actions."""

    @abstractmethod
    def sample(
        self, tally: Tally, rng: np.random.Generator
    ) -> Float[np.ndarray, "task state action"]:
        """Draw mean rewards from each task's posterior."""


class BanditPrior(RewardPrior):
    """A prior over arms whose posterior over the best arm can be computed."""

    @abstractmethod
    def best_arm(self, tally: Tally) -> Float[np.ndarray, "task arm"]:
        """Return P(a* = arm | history)."""


class MDPPrior(ABC):
    """A prior over whole MDPs."""

    @abstractmethod
    def sample(self, tally: Tally, rng: np.random.Generator) -> MDPs:
        """Draw one MDP from each task's posterior."""
