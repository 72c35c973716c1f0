"""The explorer's label, which is the task itself, and the loss of a prediction of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import pad

from baselines.planning import Tables
from baselines.tally import CERTAIN, Tally
from dpt.networks.inputs import Evidence
from dpt.planning.network import LEAST_VARIANCE, ByPair, Prediction

# The weights of the parts of the loss, where that of the mean reward is one.
NOISE_WEIGHT = 0.02
MOVE_WEIGHT = 4.0
CONFIDENCE_WEIGHT = 0.5
LEAST_MOVE_ERROR = 1e-4


class Truth(NamedTuple):
    """What is known of each pair, in arrays or tensors, with normalised rewards."""

    # How many observations it rests on: `CERTAIN` if the task has tables.
    visits: Float[Any, "task state action"]
    rewards: Float[Any, "task state action"]
    variances: Float[Any, "task state action"]
    # The last outcome is that the state is terminal.
    moves: Float[Any, "task state action next_state+1"]

    @classmethod
    def exact(
        cls,
        tables: Tables,
        origin: Float[np.ndarray, " task"] | float,
        unit: float,
        ends_early: bool,
    ) -> Self:
        moves, rewards, variances = tables
        stays = np.einsum("tsas->tsa", moves) > 1 - 1e-9
        pays_nothing = (rewards == 0) & (variances == 0)
        terminal = (stays & pays_nothing).all(axis=-1, keepdims=True)
        return cls(
            np.full(rewards.shape, CERTAIN),
            (rewards - np.reshape(origin, (-1, 1, 1))) / unit,
            variances / unit**2,
            _with_ends(moves, terminal & ends_early),
        )

    @classmethod
    def observed(cls, tally: Tally) -> Self:
        means = tally.mean_rewards()
        squares = (tally.reward_squares - means * tally.reward_sums).clip(0)
        moves = _with_ends(tally.frequencies(), tally.counts >= CERTAIN)
        return cls(tally.counts, means, squares / np.maximum(tally.counts - 1, 1), moves)


def _with_ends(
    moves: Float[np.ndarray, "task state action next_state"],
    terminal: Bool[np.ndarray, "task state #action"],
) -> Float[np.ndarray, "task state action next_state+1"]:
    ends = np.broadcast_to(terminal, moves.shape[:3])[..., None]
    return np.concatenate([moves * ~ends, ends], axis=-1, dtype=np.float32)


@dataclass
class TruthLoss:
    """Scores each pair's posterior: the predicted prior, updated by the pair's own tally."""

    # The standard deviation of all mean rewards.
    spread: float
    # Each state's weight, if they differ.
    importance: Callable[[Evidence], Tensor | float] = lambda seen: 1.0

    def __call__(self, prior: Prediction, target: tuple[Evidence, Truth]) -> Tensor:
        seen, truth = target
        reward_loss, reward_error = self._reward_loss(prior, seen, truth)
        noise_loss = self._noise_loss(prior, truth)
        move_loss, confidence_loss, move_error = _move_losses(prior, seen, truth)
        losses = (
            reward_loss
            + NOISE_WEIGHT * noise_loss
            + MOVE_WEIGHT * move_loss
            + CONFIDENCE_WEIGHT * confidence_loss
        )
        known = (truth.visits > 0) & ~seen.terminal
        self.metrics = {
            "reward_error": (reward_error * known).mean().sqrt(),
            "move_error": (move_error * known).mean().sqrt(),
        }
        return (losses * known * self.importance(seen)).mean()

    @property
    def _least_variance(self) -> float:
        return LEAST_VARIANCE * self.spread**2

    def _reward_loss(
        self, prior: Prediction, seen: Evidence, truth: Truth
    ) -> tuple[ByPair, ByPair]:
        """Return √v · ((r − μ)² / v + log v), and the squared error (r − μ)².

        r is the true mean reward, and the posterior over it has the mean μ and the variance v.
        Regret grows with an error and not with its ratio to √v, so the likelihood is weighted
        by √v (Seitzer et al. 2022, with β = ½).
        """
        evidence = prior.reward_weight + seen.counts
        mean = (prior.reward_weight * prior.reward + seen.counts * seen.means) / evidence
        variance = prior.noise / evidence + self._least_variance
        error = (truth.rewards - mean) ** 2
        # A truth that was only observed has an error of its own.
        label_variance = prior.noise * _inverse_visits(truth)
        loss = _gaussian_loss(error, variance + label_variance, self.spread)
        return loss * variance.detach().sqrt() / self.spread, error

    def _noise_loss(self, prior: Prediction, truth: Truth) -> ByPair:
        """Return s² / σ² + log σ², where σ² predicts the variance s² of one reward."""
        loss = _gaussian_loss(truth.variances + self._least_variance, prior.noise, self.spread)
        return torch.where(truth.visits > 1, loss, 0)


def _move_losses(
    prior: Prediction, seen: Evidence, truth: Truth
) -> tuple[ByPair, ByPair, ByPair]:
    """Return −Σ P log P̂, the loss of the confidence in P̂, and the squared error Σ (P − P̂)².

    P is the true row of moves, and P̂ is the mean of a Dirichlet posterior that is worth m
    observations. That posterior expects a squared error of (1 − Σ P̂²) / (1 + m).
    """
    evidence = prior.move_weight + seen.counts
    counts = prior.move_weight[..., None] * prior.moves + pad(seen.next_counts, (0, 1))
    moves = counts / evidence[..., None]
    cross_entropy = -(truth.moves * (moves + 1e-9).log()).sum(dim=-1)

    error = ((truth.moves - moves.detach()) ** 2).sum(dim=-1)
    impurity = (1 - (moves.detach() ** 2).sum(dim=-1)).clamp(min=0)
    share = (1 + evidence * _inverse_visits(truth)) / (1 + evidence)
    expected = impurity * share + LEAST_MOVE_ERROR
    confidence = _gaussian_loss(error + LEAST_MOVE_ERROR, expected) * expected.detach().sqrt()
    return cross_entropy, confidence, error


def _inverse_visits(truth: Truth) -> ByPair:
    return 1 / truth.visits.clamp(min=1)


def _gaussian_loss(squared_error: Tensor, variance: Tensor, unit: float = 1.0) -> Tensor:
    """Twice a Gaussian's negative log-likelihood, up to a constant."""
    return squared_error / variance + (variance / unit**2).log()
