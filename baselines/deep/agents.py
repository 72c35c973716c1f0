"""The deep agents' options. Torch is imported only when one is built."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from baselines.deep.counts import Counts, SimHash
from baselines.options import options
from baselines.protocol import Baseline, Problem
from baselines.ranges import Range, Ranges

if TYPE_CHECKING:
    from baselines.deep.learner import DeepLearner
    from baselines.deep.optimistic import Novelty

Share = Annotated[float, Field(ge=0, le=1)]
Levels = Annotated[int, Field(ge=2, le=64)]


@options
class DeepBaseline(Baseline):
    """But for ε, the defaults are those of bsuite's bootstrapped DQN."""

    tuned_by_default: ClassVar[bool] = False

    epsilon: Share = 0.1
    # Steps over which ε falls from 1.
    anneal: NonNegativeInt = 0
    width: PositiveInt = 50
    depth: PositiveInt = 2
    rate: Annotated[float, Field(gt=0, le=1)] = 0.001
    batch_size: PositiveInt = 128
    discount: Share = 0.99
    # Observations kept.
    replay: PositiveInt = 10_000
    # Steps before the first update, steps between updates, and updates between target copies.
    warmup: NonNegativeInt = 128
    period: PositiveInt = 1
    target_period: PositiveInt = 4
    # How many of the latest observations the network sees.
    frames: PositiveInt = 1
    # Whether it learns from rewards that are clipped to ±1, in units of their range.
    clip_rewards: bool = False

    def build(
        self, problem: Problem, tasks: int, rng: np.random.Generator, device: str = "cpu"
    ) -> "DeepLearner":
        spaces = problem.spaces
        problem.require(not spaces.actors, "one actor")
        problem.require(spaces.is_bandit or not spaces.action_features, "arms without features")
        is_array = spaces.observation_kind != "index"
        problem.require(self.frames == 1 or is_array, "vectors or images to stack frames")
        return self.learner()(problem, tasks, rng, self, device)

    @abstractmethod
    def learner(self) -> "type[DeepLearner]": ...


@options
class DQN(DeepBaseline):
    """Deep Q-learning with replay and a target network, exploring by ε."""

    def ranges(self, problem: Problem) -> Ranges:
        return {"epsilon": Range(low=0.01, high=0.3, scale="logit")}

    def learner(self) -> "type[DeepLearner]":
        from baselines.deep.learner import DeepLearner

        return DeepLearner


@options
class BootstrappedDQN(DeepBaseline):
    """Follow one member of an ensemble per episode; each has its own random prior."""

    epsilon: Share = 0.0
    members: PositiveInt = 20
    prior_scale: NonNegativeFloat = 5.0
    # The chance that a member learns from a transition.
    mask: Annotated[float, Field(gt=0, le=1)] = 1.0

    def ranges(self, problem: Problem) -> Ranges:
        return {"prior_scale": Range(low=1, high=10)}

    def learner(self) -> "type[DeepLearner]":
        from baselines.deep.bootstrapped import BootstrappedLearner

        return BootstrappedLearner


@options
class BayesianDQN(DeepBaseline):
    """Thompson sampling on the last layer, by Bayesian linear regression."""

    epsilon: Share = 0.0
    # The posterior is rebuilt from the whole replay at each copy.
    target_period: PositiveInt = 50
    prior_variance: Annotated[float, Field(ge=1e-6, le=1e4)] = 1.0
    noise_variance: Annotated[float, Field(ge=1e-6, le=1e4)] = 0.1

    def ranges(self, problem: Problem) -> Ranges:
        return {"noise_variance": Range(low=0.01, high=1)}

    def learner(self) -> "type[DeepLearner]":
        from baselines.deep.bayesian import BayesianLearner

        return BayesianLearner


@options
class BonusBaseline(DeepBaseline):
    # In units of the rewards' range.
    bonus: NonNegativeFloat = 0.1
    # Store each bonus with its reward, to show what goes wrong.
    stale: bool = False

    def ranges(self, problem: Problem) -> Ranges:
        return {"bonus": Range(low=0.1, high=3)}

    def learner(self) -> "type[DeepLearner]":
        from baselines.deep.optimistic import OptimisticLearner

        return OptimisticLearner

    @abstractmethod
    def novelty(
        self, problem: Problem, tasks: int, rng: np.random.Generator, device: str
    ) -> "Novelty": ...


@options
class CountDQN(BonusBaseline):
    """DQN with a bonus from exact counts of the observations."""

    def novelty(
        self, problem: Problem, tasks: int, rng: np.random.Generator, device: str
    ) -> "Novelty":
        return Counts(problem, tasks, rng)


@options
class SimHashDQN(BonusBaseline):
    """DQN with a bonus from counts of locality-sensitive hash codes."""

    bits: PositiveInt = 32

    def novelty(
        self, problem: Problem, tasks: int, rng: np.random.Generator, device: str
    ) -> "Novelty":
        return SimHash(problem, tasks, rng, self.bits)


@options
class PseudoCountDQN(BonusBaseline):
    """DQN with a bonus from a density model's pseudo-counts."""

    # The values that a symbol can take, and the prior count of each.
    levels: Levels = 16
    smoothing: PositiveFloat = 0.01

    def novelty(
        self, problem: Problem, tasks: int, rng: np.random.Generator, device: str
    ) -> "Novelty":
        from baselines.deep.density import PseudoCounts

        return PseudoCounts(problem.spaces, tasks, self.levels, self.smoothing)


@options
class PredictionGainDQN(BonusBaseline):
    """DQN with a bonus from a neural density model's prediction gain."""

    bonus: NonNegativeFloat = 1.0
    levels: Levels = 16

    def novelty(
        self, problem: Problem, tasks: int, rng: np.random.Generator, device: str
    ) -> "Novelty":
        from baselines.deep.density import PredictionGain

        return PredictionGain(problem.spaces, tasks, self.levels, rng, device)
