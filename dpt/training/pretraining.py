"""Pretraining: minimise the cross-entropy of a*, given a query, a context and ξ."""

from pathlib import Path

import numpy as np
import torch

from data_gen.dataset import Examples, load_examples
from data_gen.seeding import stream
from dpt.config.recipe import Recipe
from dpt.model.checkpoint import new_model
from dpt.model.inputs import one_hot
from dpt.model.network import DecisionPretrainedTransformer
from dpt.training.batches import Batch, draw_batch
from dpt.training.trainer import Loss

VALIDATION_BATCHES = 32


class Pretraining:
    section = "train"

    def __init__(self, recipe: Recipe, data: Path) -> None:
        self.seed, self.problem, self.settings = recipe.seed, recipe.data_problem, recipe.train
        self.model = new_model(recipe)
        self.learner: torch.nn.Module = self.model
        self.training = load_examples(data, "train")
        self.validation = load_examples(data, "validation")

    def loss(self, step: int) -> Loss:
        return self._loss(self.training, stream(self.seed, "train", "batch", step))

    def validation_loss(self) -> float:
        rng = stream(self.seed, "validation", "batch")
        losses = (self._loss(self.validation, rng) for _ in range(VALIDATION_BATCHES))
        return float(np.mean([loss.value.item() for loss in losses]))

    def _loss(self, data: Examples, rng: np.random.Generator) -> Loss:
        size, contexts = self.settings.batch_size, self.settings.contexts
        batch = draw_batch(data, self.model, self.problem, size, contexts, rng)
        return supervised_loss(self.model, batch)


def supervised_loss(model: DecisionPretrainedTransformer, batch: Batch) -> Loss:
    """Cross-entropy or, in predicting rewards, the squared error of the action taken."""
    outputs = model(batch.context, batch.queries)
    if model.settings.predicts == "reward":
        taken = one_hot(batch.queries.actions, outputs.shape[-1])
        errors = taken * (outputs - batch.targets) ** 2
    else:
        errors = -batch.targets * outputs.log_softmax(dim=-1)
    return Loss(errors.sum(dim=-1).mean(), batch.tokens(), {})
