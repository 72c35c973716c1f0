"""The explorer's label, which is the task itself, and the loss of a prediction of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import pad

from baselines.planning import Tables
from baselines.tally import CERTAIN, Tally
from dpt.networks.inputs import Evidence
from dpt.planning.network import LEAST_VARIANCE, Prediction

# The weights of the noise's loss, the moves', and that of the moves' predicted error.
NOISE_WEIGHT = 0.02
MOVE_WEIGHT = 4.0
ERROR_WEIGHT = 0.5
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
        terminal = (stays & (rewards == 0) & (variances == 0)).all(axis=-1, keepdims=True)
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
        (seen, truth) = target
        spread = self.spread
        known = (truth.visits > 0) & ~seen.terminal
        floor = LEAST_VARIANCE * spread**2
        # An observed truth has an error of its own.
        sampling = 1 / truth.visits.clamp(min=1)

        total = prior.reward_weight + seen.counts
        mean = (prior.reward_weight * prior.reward + seen.counts * seen.means) / total
        reward_error = (truth.rewards - mean) ** 2
        variance = prior.noise / total + floor
        reward = _surprise(reward_error, variance + prior.noise * sampling, spread)
        # Regret grows with an error, and not with its ratio (Seitzer et al. 2022, β = ½).
        reward = reward * variance.detach().sqrt() / spread
        noise = _surprise(truth.variances + floor, prior.noise, spread) * (truth.visits > 1)

        total = prior.move_weight + seen.counts
        moves = prior.move_weight[..., None] * prior.moves + pad(seen.next_counts, (0, 1))
        moves = moves / total[..., None]
        move = -(truth.moves * (moves + 1e-9).log()).sum(dim=-1)
        move_error = ((truth.moves - moves.detach()) ** 2).sum(dim=-1)
        # The summed variance of a Dirichlet distribution.
        share = (1 + total * sampling) / (1 + total)
        expected = (1 - (moves.detach() ** 2).sum(dim=-1)).clamp(
            min=0
        ) * share + LEAST_MOVE_ERROR
        error = _surprise(move_error + LEAST_MOVE_ERROR, expected) * expected.detach().sqrt()

        errors = {"reward_error": reward_error, "move_error": move_error}
        self.metrics = {name: (x * known).mean().sqrt() for name, x in errors.items()}
        losses = reward + NOISE_WEIGHT * noise + MOVE_WEIGHT * move + ERROR_WEIGHT * error
        return (losses * known * self.importance(seen)).mean()


def _surprise(squared_error: Tensor, variance: Tensor, unit: float = 1.0) -> Tensor:
    """Twice a Gaussian's negative log-likelihood, up to a constant."""
    return squared_error / variance + (variance / unit**2).log()
