"""Pretraining: minimise the cross-entropy of a*, given a query, a context and ξ."""

from pathlib import Path

import numpy as np
import torch

from data_gen.datasets.reading import Examples
from data_gen.io.share import WHOLE, Share
from data_gen.seeding import stream
from dpt.config.recipe import Recipe
from dpt.config.settings import TrainSettings
from dpt.model.checkpoint import new_model
from dpt.model.inputs import one_hot
from dpt.model.network import DecisionPretrainedTransformer
from dpt.training.batches import Batch, draw_batch
from dpt.training.objective import Loss
from dpt.training.windows import FreshWindows, StoredWindows

# The validation loss is of at most so many batches, and of about so many histories.
VALIDATION_BATCHES, VALIDATION_ROWS = 32, 128
# Narrower models should keep a GPU waiting for launches, which bfloat16 adds to.
BFLOAT16_WIDTH = 128


class Pretraining:
    section = "train"
    resumes_every = 1

    def __init__(self, recipe: Recipe, data: Path | None) -> None:
        self.seed, self.problem = recipe.seed, recipe.data_problem
        self.settings: TrainSettings = recipe.train
        self.model, self.precision = new_model(recipe), recipe.precision
        self.learner: torch.nn.Module = self.model
        self.windows = StoredWindows(recipe, data) if data else FreshWindows(recipe)
        self.rows = recipe.train.batch_size

    def loss(self, step: int, share: Share) -> Loss:
        rng = stream(self.seed, "train", "batch", step)
        batch = self._batch(self.windows.at(step), self.rows, rng, share)
        device, is_wide = self.model.device.type, self.model.settings.width >= BFLOAT16_WIDTH
        mixed = self.precision == "bfloat16" or (
            self.precision == "auto" and device == "cuda" and is_wide
        )
        with torch.autocast(device, torch.bfloat16, enabled=mixed):
            return supervised_loss(self.model, batch)

    def validation_loss(self) -> float:
        rng, rows = stream(self.seed, "validation", "batch"), min(self.rows, VALIDATION_ROWS)
        batches = (
            self._batch(self.windows.validation, rows, rng) for _ in range(VALIDATION_BATCHES)
        )
        return float(np.mean([supervised_loss(self.model, b).value.item() for b in batches]))

    def _batch(
        self, data: Examples, rows: int, rng: np.random.Generator, share: Share = WHOLE
    ) -> Batch:
        return draw_batch(
            data, self.model, self.problem, rows, self.settings.contexts, rng, share
        )


def supervised_loss(model: DecisionPretrainedTransformer, batch: Batch) -> Loss:
    """Cross-entropy or, in predicting rewards, the squared error of the action taken."""
    outputs = model(batch.context, batch.queries).float()
    if model.settings.predicts == "reward":
        taken = one_hot(batch.queries.actions, outputs.shape[-1])
        errors = taken * (outputs - batch.targets) ** 2
    else:
        errors = -batch.targets * outputs.log_softmax(dim=-1)
    return Loss(batch.weight * errors.sum(dim=-1).mean(), batch.tokens(), {})
