"""Least-squares value iteration with upper confidence bounds (Jin et al. 2020)."""

import numpy as np
from jaxtyping import Float, Int, Shaped
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from baselines.choice import argmax
from baselines.options import options
from baselines.protocol import Agent, Baseline, Problem, Situation, Transition
from baselines.ranges import Range, Ranges


@options
class LSVIUCB(Baseline):
    """Regress each step's values on linear features, and add an elliptical bonus."""

    # β, in units of the rewards' range.
    bonus: NonNegativeFloat = 0.03
    # λ, the regression's penalty.
    ridge: PositiveFloat = 0.01
    # A vector's features are itself and a constant, or so many random Fourier features.
    fourier: PositiveInt | None = None
    # The distance over which Fourier features stay alike.
    length_scale: PositiveFloat = 0.3

    def ranges(self, problem: Problem) -> Ranges:
        bonus = Range(low=0.01, high=1, mix=(0.01, 0.03, 0.1, 0.3, 1))
        return {"bonus": bonus, "ridge": Range(low=0.001, high=0.1)}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        spaces = problem.spaces
        kind = spaces.observation_kind
        problem.require((spaces.horizon or 1) > 1 and not spaces.actors, "episodes of an MDP")
        problem.require(kind != "image", "numbered states or vectors")
        problem.require(kind == "vector" or not self.fourier, "vectors for Fourier features")
        return LSVILearner(problem, tasks, rng, self)


class LSVILearner:
    """Their Algorithm 1, with φ(s, a) = eₐ ⊗ ψ(s), so that each action has its own Λ."""

    prior = "none"
    updates = "every episode"

    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, settings: LSVIUCB
    ) -> None:
        spaces = problem.spaces
        self.rows = np.arange(tasks)
        self.problem = problem
        self.rng = rng
        self.settings = settings
        self.is_index = spaces.observation_kind == "index"
        (inputs,) = spaces.observation_shape
        size = inputs if self.is_index else inputs + 1
        if settings.fourier:
            size = settings.fourier
            self.waves = rng.standard_normal((tasks, inputs, size)) / settings.length_scale
            self.phases = rng.uniform(0, 2 * np.pi, (tasks, size))
        horizon = spaces.period
        episodes = problem.steps // spaces.period
        # One step past the horizon keeps the indices simple, and is worth nothing.
        by_action = (horizon + 1, tasks, spaces.actions)
        self.inverse = np.tile(np.eye(size) / settings.ridge, (*by_action, 1, 1))
        self.w = np.zeros((*by_action, size))
        # By step, task and episode. Only the action that was taken has a row of ones.
        shape = (horizon, tasks, episodes)
        self.psi = np.zeros((*shape, size))
        self.next_psi = np.zeros((*shape, size))
        self.reward = np.zeros(shape)
        self.continues = np.zeros(shape)
        self.taken = np.zeros((*shape, spaces.actions))
        self.next_variance = np.zeros((*shape, spaces.actions))
        self.episodes = 0

    def features(
        self, observation: Shaped[np.ndarray, " task *observation"]
    ) -> Float[np.ndarray, "task feature"]:
        size = self.w.shape[-1]
        if self.is_index:
            return (observation[:, None] == np.arange(size)).astype(float)
        if not self.settings.fourier:
            return np.column_stack([observation, np.ones(len(observation))])
        angles = (observation[:, None] @ self.waves)[:, 0] + self.phases
        return np.sqrt(2 / size) * np.cos(angles)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        if situation.step == 0:
            self.plan()
        return argmax(self.action_values(situation), self.rng)

    def action_values(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        psi = self.features(situation.observation)
        step = situation.step
        return self._optimistic(step, psi[:, None], self._variance(step, psi)[:, None])[:, 0]

    def observe(self, transition: Transition) -> None:
        seen = transition.situation
        action = transition.action
        step = seen.step
        if step == 0:
            self.episodes += 1
        # An idle task's features are zero, which leaves its regression as it is.
        psi = self.features(seen.observation) * seen.active[:, None]
        at = step, slice(None), self.episodes - 1
        self.psi[at] = psi
        self.next_psi[at] = self.features(transition.next_observation)
        self.reward[at] = self.problem.normalise(transition.reward)
        self.continues[at] = ~transition.terminated
        self.taken[step, self.rows, self.episodes - 1, action] = 1
        self.next_variance[at] = self._variance(step + 1, self.next_psi[at])

        # Sherman and Morrison's update, of Λ⁻¹ and of every stored φᵀΛ⁻¹φ that it affects.
        gain = self.inverse[step, self.rows, action] @ psi[..., None]
        gain /= np.sqrt(1 + psi[:, None] @ gain)
        self.inverse[step, self.rows, action] -= gain * gain.mT
        if step:
            shrinking = (self.next_psi[step - 1, :, : self.episodes] @ gain)[..., 0] ** 2
            self.next_variance[step - 1, self.rows, : self.episodes, action] -= shrinking

    def plan(self) -> None:
        """wₕ = Λₕ⁻¹·Σ φ·(r + max Qₕ₊₁(s′, ·)), from the last step back."""
        for step in reversed(range(self.problem.spaces.period)):
            at = step, slice(None), slice(self.episodes)
            later = self._optimistic(step + 1, self.next_psi[at], self.next_variance[at])
            targets = self.reward[at] + self.continues[at] * later.max(axis=-1)
            moments = (self.taken[at] * targets[..., None]).mT @ self.psi[at]
            self.w[step] = (self.inverse[step] @ moments[..., None])[..., 0]

    def _variance(
        self, step: int, psi: Float[np.ndarray, "task feature"]
    ) -> Float[np.ndarray, "task action"]:
        return ((self.inverse[step] @ psi[:, None, :, None])[..., 0] * psi[:, None]).sum(-1)

    def _optimistic(
        self,
        step: int,
        psi: Float[np.ndarray, "task state feature"],
        variance: Float[np.ndarray, "task state action"],
    ) -> Float[np.ndarray, "task state action"]:
        """Q = min(w·φ + β·√(φᵀΛ⁻¹φ), the most that is left)."""
        bonus = self.settings.bonus * np.sqrt(np.maximum(variance, 0))
        most = (self.problem.spaces.period - step) * self.problem.normalised_max
        return np.minimum(psi @ self.w[step].mT + bonus, most)
