"""What each kind of deep learner is built from."""

from abc import ABC, abstractmethod
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from baselines.deep.counts import Novelty
from baselines.options import PositiveShare, Share, options
from baselines.protocol import Problem


@options
class DeepSettings:
    """But for ε, the defaults are those of bsuite's bootstrapped DQN."""

    epsilon: Share = 0.1
    # Steps over which ε falls from 1.
    anneal: NonNegativeInt = 0
    width: PositiveInt = 50
    depth: PositiveInt = 2
    rate: PositiveShare = 0.001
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


@options
class BootstrapSettings(DeepSettings):
    epsilon: Share = 0.0
    members: PositiveInt = 20
    prior_scale: NonNegativeFloat = 5.0
    # The chance that a member learns from a transition.
    mask: PositiveShare = 1.0


@options
class BayesianSettings(DeepSettings):
    epsilon: Share = 0.0
    # The posterior is rebuilt from the whole replay at each copy.
    target_period: PositiveInt = 50
    prior_variance: Annotated[float, Field(ge=1e-6, le=1e4)] = 1.0
    noise_variance: Annotated[float, Field(ge=1e-6, le=1e4)] = 0.1


@options
class BonusSettings(DeepSettings, ABC):
    # In units of the rewards' range.
    bonus: NonNegativeFloat = 0.1
    # Store each bonus with its reward, to show what goes wrong.
    stale: bool = False

    @abstractmethod
    def novelty(
        self, problem: Problem, tasks: int, rng: np.random.Generator, device: str
    ) -> Novelty: ...
