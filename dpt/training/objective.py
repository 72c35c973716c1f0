"""What the training loop needs from pretraining, fine-tuning or DREAM."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch

from data_gen.io.share import Share
from dpt.config.settings import TrainSettings
from dpt.model.checkpoint import Model


class Loss(NamedTuple):
    value: torch.Tensor
    tokens: int
    # To log beside it.
    parts: dict[str, torch.Tensor]

    def scaled(self, factor: float) -> "Loss":
        parts = {name: factor * part for name, part in self.parts.items()}
        return Loss(factor * self.value, self.tokens, parts)


def total(losses: Sequence[Loss]) -> Loss:
    first, *others = losses
    value = sum((loss.value for loss in others), first.value)
    parts = {
        n: sum((loss.parts[n] for loss in others), part) for n, part in first.parts.items()
    }
    return Loss(value, sum(loss.tokens for loss in losses), parts)


class Objective(Protocol):
    # The recipe's section for it, and that section's settings.
    section: str
    settings: TrainSettings
    # The model, and whatever is trained or saved with it.
    learner: torch.nn.Module
    # The most shares that a batch can be split into.
    rows: int
    # At multiples of this many steps, the loss depends only on the seed and the learner.
    resumes_every: int

    @property
    def model(self) -> Model: ...

    def loss(self, step: int, share: Share) -> Loss:
        """Return this share's part of the step's loss. The shares' parts sum to the whole."""

    def validation_loss(self) -> float:
        """Return NaN if there is none."""
