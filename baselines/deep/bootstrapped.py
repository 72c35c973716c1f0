"""Bootstrapped DQN with randomised priors (Osband et al. 2016 and 2018)."""

import numpy as np
from jaxtyping import Bool, Float
from torch import Tensor

from baselines.deep.learner import DeepLearner, Values
from baselines.deep.networks import Observations, Weights, draw_weights
from baselines.deep.settings import BootstrapSettings
from baselines.protocol import Problem, Transition


class BootstrappedLearner(DeepLearner):
    """Each member is a trained network plus a frozen one. An episode follows one member."""

    prior = "random networks"
    settings: BootstrapSettings

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        settings: BootstrapSettings,
        device: str,
    ) -> None:
        self.members = settings.members
        super().__init__(problem, tasks, rng, settings, device)
        self.frozen = draw_weights(self.network.layers, (tasks, self.members), rng, device)
        self.followed = rng.integers(self.members, size=tasks)

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        due = self.starts_episode(transition)
        self.followed[due] = self.rng.integers(self.members, size=due.sum())

    def values(self, weights: Weights, seen: Observations) -> Values:
        prior = self.settings.prior_scale * self.network(self.frozen, seen)
        return self.network(weights, seen) + prior

    def acting_values(self, seen: Observations) -> Float[Tensor, "task action"]:
        member = self.tensor(self.replay.rows), self.tensor(self.followed), 0
        return self.values(self.weights, seen)[member]

    def draw_mask(self) -> Bool[np.ndarray, "task member"]:
        return self.rng.random((len(self.steps), self.members)) < self.settings.mask
