"""The kinds of prior. `str(prior)` describes one for a table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from baselines.planning import MDPs
from baselines.tally import Tally


class Prior:
    """A distribution over tasks."""


class RewardPrior(Prior, ABC):
    """A prior over mean rewards."""

    @abstractmethod
    def sample(
        self, tally: Tally, rng: np.random.Generator
    ) -> Float[np.ndarray, "task state action"]:
        """Draw mean rewards from each task's posterior."""


class ArmGrid(NamedTuple):
    """An arm's prior on a grid. After n pulls that sum to s, its log posterior is
    `log_prior + s·per_reward + n·per_pull`, up to a constant."""

    means: Float[np.ndarray, " point"]
    log_prior: Float[np.ndarray, " point"]
    per_reward: Float[np.ndarray, " point"]
    per_pull: Float[np.ndarray, " point"]


class BanditPrior(RewardPrior):
    """A prior under which the arms are independent and alike."""

    @abstractmethod
    def best_arm(self, tally: Tally) -> Float[np.ndarray, "task arm"]:
        """Return P(a* = arm | history)."""

    @abstractmethod
    def quantile(self, tally: Tally, order: float) -> Float[np.ndarray, "task state action"]:
        """Return a quantile of each mean's posterior."""

    @abstractmethod
    def grid(self, pulls: int) -> ArmGrid:
        """Return a grid that resolves the posterior after this many pulls."""


class MDPPrior(Prior, ABC):
    """A prior over whole MDPs."""

    @abstractmethod
    def sample(self, tally: Tally, rng: np.random.Generator) -> MDPs:
        """Draw one MDP from each task's posterior."""

    def samples(self, tally: Tally, rng: np.random.Generator) -> Iterator[MDPs]:
        """Draw again and again. Override this where the draws can share some work."""
        while True:
            yield self.sample(tally, rng)


Model = Float[np.ndarray, "task parameter"]


class SeededPrior(Prior, ABC):
    """A prior whose posterior draws are a function of a seed, for concurrent actors."""

    parameters: int

    @abstractmethod
    def draw(self, tally: Tally, seed: Float[np.ndarray, "task parameter"]) -> Model:
        """Map a standard normal seed to an exact posterior draw."""

    @abstractmethod
    def optimistic(self, tally: Tally) -> Model:
        """Return the best model that is still plausible."""

    @abstractmethod
    def action_values(
        self, model: Model, state: Int[np.ndarray, " task"]
    ) -> Float[np.ndarray, "task action"]:
        """Return values whose largest mark the model's optimal actions."""
