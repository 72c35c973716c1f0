"""The one ridge regression behind every linear agent."""

from typing import Literal

import numpy as np
from jaxtyping import Float

from baselines.protocol import Problem, Situation, Transition

Form = Literal["shared", "disjoint", "hybrid"]


def natural_form(problem: Problem) -> Form:
    """Return the form that uses all the features that the task offers."""
    if not problem.spaces.action_features:
        return "disjoint"
    return "shared" if problem.spaces.observation_kind == "index" else "hybrid"


class Ridge:
    """θ̂ = V⁻¹·Σ rφ with V = λI + Σ φφᵀ, for each task.

    An arm's φ is its own features z (shared), e_a ⊗ x for the context x (disjoint), or
    both (hybrid). Without a context, x is 1. Disjoint features make V block-diagonal, so
    each arm's block is kept apart.
    """

    def __init__(self, problem: Problem, tasks: int, form: Form, ridge: float) -> None:
        spaces = problem.spaces
        self.has_context = spaces.observation_kind == "vector"
        problem.require(
            spaces.is_bandit or (self.has_context and spaces.horizon == 1), "a bandit"
        )
        problem.require(form == "disjoint" or spaces.action_features, "features for each arm")
        self.form = form
        self.arms = spaces.actions
        self.rows = np.arange(tasks)
        self.normalise = problem.normalise
        context = spaces.observation_shape[0]
        blocks, size = {
            "shared": (1, spaces.action_features),
            "disjoint": (self.arms, context),
            "hybrid": (1, spaces.action_features + self.arms * context),
        }[form]
        self.theta = np.zeros((tasks, blocks, size))
        # A square root of V⁻¹, which rounding cannot make indefinite.
        self.root = np.tile(np.eye(size) / np.sqrt(ridge), (tasks, blocks, 1, 1))
        # ln(det V / det λI).
        self.log_volume = np.zeros((tasks, blocks))

    def predict(
        self, situation: Situation
    ) -> tuple[Float[np.ndarray, "task block arm"], Float[np.ndarray, "task block arm size"]]:
        """Return each block's arms' φᵀθ̂, and vectors whose squared length is φᵀV⁻¹φ."""
        phi = self._features(situation)
        return (phi @ self.theta[..., None])[..., 0], phi @ self.root

    def update(self, transition: Transition) -> None:
        """Potter's rank-one update of θ̂ and of S, where V⁻¹ = S·Sᵀ.

        With w = Sᵀφ and t = 1 + ‖w‖², the gain is k = S·w/t. Then θ̂ += k·(r − φᵀθ̂), and
        S −= k·wᵀ/(1 + 1/√t).
        """
        features = self._features(transition.situation)
        if self.form == "disjoint":
            block = self.rows, transition.action
            phi = features[:, 0, 0]
        else:
            block = self.rows, np.zeros_like(transition.action)
            phi = features[self.rows, 0, transition.action]
        # An idle task's features are zero, which leaves its regression as it is.
        phi = phi * transition.situation.active[:, None]
        root = self.root[block]
        whitened = phi[:, None] @ root
        total = 1 + (whitened**2).sum(axis=-1, keepdims=True)
        gain = root @ whitened.mT / total
        error = self.normalise(transition.reward) - (phi * self.theta[block]).sum(axis=-1)
        self.theta[block] += gain[..., 0] * error[:, None]
        self.root[block] = root - gain / (1 + total**-0.5) * whitened
        self.log_volume[block] += np.log(total[:, 0, 0])

    def _features(self, situation: Situation) -> Float[np.ndarray, "task 1 arm size"]:
        x = situation.observation if self.has_context else np.ones((len(self.rows), 1))
        if self.form == "disjoint":
            return x[:, None, None]
        assert situation.action_features is not None
        if self.form == "shared":
            return situation.action_features[:, None]
        own = np.einsum("ab,tc->tabc", np.eye(self.arms), x).reshape(len(x), self.arms, -1)
        return np.concatenate([situation.action_features, own], axis=-1)[:, None]
