"""The kinds of prior. `str(prior)` describes one for a table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from baselines.errors import InputError
from baselines.planning import MDPs
from baselines.tally import Tally


class Regression(NamedTuple):
    """θ ~ N(0, variance·I) and Gaussian noise, exactly or as a stand-in."""

    noise: float = 1.0
    variance: float = 1.0
    exact: bool = False


class Prior:
    """A distribution over tasks. These answers are those of one that nobody wrote down."""

    def noise_scale(self) -> float | None:
        """Return the standard deviation of the rewards, if they are Gaussian."""
        return None

    def over_arms(self) -> dict[str, "RewardPrior"]:
        """Return itself as "family", if its arms are fixed, and its named approximations."""
        return {}

    def regression(self) -> Regression:
        """Return what a linear agent should assume."""
        return Regression()

    def dirichlet(self) -> "tuple[float, ConjugateRewards] | None":
        """Return its concentration and its prior over rewards, if it is PSRL's."""
        return None

    def exact_posterior(self) -> str | None:
        """Name the way to compute P(a* | history), if it can serve as a label."""
        return None

    def listed(self) -> MDPs | None:
        """Return all its tasks, if they are few."""
        return None

    def rules_out(self, other: "Prior | None") -> bool:
        """Whether another prior's tasks could leave this one's posterior empty."""
        return False


class RewardPrior(Prior, ABC):
    """A prior over mean rewards."""

    @abstractmethod
    def sample(
        self, tally: Tally, rng: np.random.Generator
    ) -> Float[np.ndarray, "task state action"]:
        """Draw mean rewards from each task's posterior."""

    def over_arms(self) -> dict[str, "RewardPrior"]:
        return {"family": self}


class ConjugateRewards(RewardPrior):
    @abstractmethod
    def mean(self, tally: Tally) -> Float[np.ndarray, "task state action"]:
        """Return the posterior means."""


class ArmGrid(NamedTuple):
    """An arm's prior on a grid. After n pulls that sum to s, its log posterior is
    `log_prior + s·per_reward + n·per_pull`, up to a constant."""

    means: Float[np.ndarray, " point"]
    log_prior: Float[np.ndarray, " point"]
    per_reward: Float[np.ndarray, " point"]
    per_pull: Float[np.ndarray, " point"]


class BanditPrior(RewardPrior):
    """A prior under which the arms are independent and alike."""

    def exact_posterior(self) -> str:
        return "independent_arms"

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

    def mean(self, tally: Tally) -> MDPs:
        """Return each task's posterior mean."""
        raise InputError(f"it needs a posterior mean, and {self} has no method mean")

    def weight(self, states: int) -> float:
        """Return how many visits to a pair it is worth."""
        return 1.0

    def sharpened(self, factor: float) -> "MDPPrior":
        """Count every observation `factor` times."""
        return self if factor == 1 else _Sharpened(self, factor)


@dataclass(frozen=True)
class _Sharpened(MDPPrior):
    prior: MDPPrior
    factor: float

    def __str__(self) -> str:
        return f"{self.prior}, evidence × {self.factor:g}"

    def sample(self, tally: Tally, rng: np.random.Generator) -> MDPs:
        return self.prior.sample(tally.scaled(self.factor), rng)

    def mean(self, tally: Tally) -> MDPs:
        return self.prior.mean(tally.scaled(self.factor))

    def weight(self, states: int) -> float:
        return self.prior.weight(states)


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
