"""Priors for the concurrent chains of Dimakopoulou and Van Roy (2018)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from baselines import planning
from baselines.planning import MDPs
from baselines.priors.base import Model, SeededPrior
from baselines.tally import Tally


@dataclass(eq=False)
class TwoPoles(SeededPrior):
    """Two equally likely MDPs that differ in noise-free rewards. A model is an index."""

    # The two candidates, then an MDP with the better of their rewards everywhere.
    mdps: MDPs
    parameters = 1

    def __str__(self) -> str:
        return "either end is the good one"

    def draw(self, tally: Tally, seed: Float[np.ndarray, "task 1"]) -> Model:
        return self._revealed_or(tally, (seed > 0).astype(float))

    def optimistic(self, tally: Tally) -> Model:
        return self._revealed_or(tally, np.full((1, 1), 2.0))

    def action_values(
        self, model: Model, state: Int[np.ndarray, " task"]
    ) -> Float[np.ndarray, "task action"]:
        return self._q[model[:, 0].astype(int), state]

    @cached_property
    def _q(self) -> Float[np.ndarray, "3 state action"]:
        # With time to cross the chain, an actor always heads for the end it believes in.
        # That is optimal with less time too, when no move can matter.
        return planning.finite_horizon(self.mdps, horizon=self.mdps.rewards.shape[1])[:, 0]

    def _revealed_or(self, tally: Tally, guess: Model) -> Model:
        first, second = self.mdps.rewards[:2]
        state, action = np.nonzero(first != second)
        counts = tally.counts[:, state, action]
        sums = tally.reward_sums[:, state, action]
        first_refuted = (sums != counts * first[state, action]).any(axis=-1, keepdims=True)
        return np.where(counts.any(axis=-1, keepdims=True), first_refuted, guess)


@dataclass(eq=False)
class GaussianChains(SeededPrior):
    """Action c of state 0 enters chain c, whose last state pays N(θ_c, 1). A model is θ."""

    variances: Float[np.ndarray, " chain"]
    last_states: Int[np.ndarray, " chain"]

    def __post_init__(self) -> None:
        self.parameters = len(self.variances)

    def __str__(self) -> str:
        return "Gaussian chains"

    def draw(self, tally: Tally, seed: Float[np.ndarray, "task chain"]) -> Model:
        pulls = tally.counts[:, self.last_states].sum(axis=-1)
        variance = 1 / (1 / self.variances + pulls)
        mean = variance * tally.reward_sums[:, self.last_states].sum(axis=-1)
        return mean + np.sqrt(variance) * seed

    def optimistic(self, tally: Tally) -> Model:
        return self.draw(tally, np.ones((1, self.parameters)))

    def action_values(
        self, model: Model, state: Int[np.ndarray, " task"]
    ) -> Float[np.ndarray, "task action"]:
        return model * (state == 0)[:, None]
