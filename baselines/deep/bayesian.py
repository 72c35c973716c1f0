"""Bayesian DQN (Azizzadenesheli et al. 2018): Thompson sampling on the last layer."""

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from baselines.deep.learner import DeepLearner, Values
from baselines.deep.networks import Observations, Weights
from baselines.deep.settings import BayesianSettings
from baselines.protocol import Problem, Transition

Head = Float[Tensor, "task action feature"]
Matrices = Float[Tensor, "task action feature feature"]
# Transitions whose features are computed at once.
CHUNK = 1024


class BayesianLearner(DeepLearner):
    """Q(s, a) = wₐ·φ(s). Gradients train φ, and linear regression on the replay gives w."""

    settings: BayesianSettings

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        settings: BayesianSettings,
        device: str,
    ) -> None:
        super().__init__(problem, tasks, rng, settings, device)
        self.prior = f"last layer ~ N(0, {settings.prior_variance:g}·I)"
        shape = tasks, problem.spaces.actions, settings.width
        self.mean = torch.zeros(shape, device=device)
        self.drawn = torch.zeros(shape, device=device)
        # L, where L·Lᵀ is the posterior's precision.
        identity = torch.eye(settings.width, device=device).repeat(*shape[:2], 1, 1)
        self.root: Matrices = identity / settings.prior_variance**0.5
        self.redraw(np.ones(tasks, bool))

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        due = self.starts_episode(transition)
        if due.any():
            self.redraw(due)

    def values(self, weights: Weights, seen: Observations) -> Values:
        return self.network(weights, seen, head=False) @ self.mean[:, None].mT

    def next_values(self, seen: Observations) -> Float[Tensor, "task 1 batch"]:
        """The drawn weights choose the action, and the target network values it."""
        chosen = self._drawn_values(seen).argmax(dim=-1, keepdim=True)
        return self.values(self.target, seen).gather(-1, chosen)[..., 0]

    def acting_values(self, seen: Observations) -> Float[Tensor, "task action"]:
        return self._drawn_values(seen)[:, 0, 0]

    def copy_to_target(self, which: Bool[np.ndarray, " task"]) -> None:
        """The mean changes only here, so it is the target's last layer too."""
        mean, root = self.posterior()
        chosen = self.tensor(which)
        self.mean[chosen] = mean[chosen]
        self.root[chosen] = root[chosen]
        super().copy_to_target(which)
        self.redraw(which)

    @torch.no_grad()
    def posterior(self) -> tuple[Head, Matrices]:
        """Σ⁻¹ = ΦᵀΦ/σ² + I/σ₀² and mean = Σ·Φᵀy/σ², for each action (their Eq. 4)."""
        settings = self.settings
        replay = self.replay
        moments = torch.zeros_like(self.mean, dtype=torch.float64)
        gram = torch.zeros_like(self.root, dtype=torch.float64)
        actions = np.arange(self.problem.spaces.actions)[:, None]
        filled = min(replay.written.max(), replay.slots)
        for start in range(0, filled, CHUNK):
            slots = np.arange(start, min(start + CHUNK, filled))
            sample = replay.read(np.tile(slots, (len(self.steps), 1)))
            counted = replay.usable[:, None, slots] & (sample.action[:, None] == actions)
            phi = self.network(self.weights, self.tensor(sample.seen), head=False).double()
            taken = (self.tensor(counted)[..., None] * phi).mT / settings.noise_variance
            gram += taken @ phi
            moments += (taken @ self.targets(sample).double()[..., None])[..., 0]
        gram.diagonal(dim1=-2, dim2=-1).add_(1 / settings.prior_variance)
        root = torch.linalg.cholesky(gram)
        return torch.cholesky_solve(moments[..., None], root)[..., 0].float(), root.float()

    def redraw(self, which: Bool[np.ndarray, " task"]) -> None:
        chosen = self.tensor(which)
        mean = self.mean[chosen]
        root = self.root[chosen]
        normal = self.tensor(self.rng.standard_normal((*mean.shape, 1), np.float32))
        noise = torch.linalg.solve_triangular(root.mT, normal, upper=True)
        self.drawn[chosen] = mean + noise[..., 0]

    def _drawn_values(self, seen: Observations) -> Values:
        return self.network(self.weights, seen, head=False) @ self.drawn[:, None].mT
