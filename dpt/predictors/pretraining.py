"""Pretraining: predict each query's label, given a context."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from baselines.protocol import Problem
from data_gen.datasets.reading import Examples
from data_gen.seeding import stream
from dpt.config.recipe import Recipe
from dpt.config.settings import TrainSettings
from dpt.networks import tensors
from dpt.networks.config import DecisionPretrainedConfig
from dpt.predictors.histories import Histories, draw_histories
from dpt.predictors.inputs import inputs
from dpt.predictors.labels import LABELS
from dpt.predictors.models import Predictor, new_model
from dpt.training.losses import Loss, own_loss
from dpt.training.sources import Source
from dpt.training.trainer import Setup
from dpt.training.windows import Windows, open_windows

# The validation loss is of so many batches, of at most so many histories.
VALIDATION_BATCHES = 32
VALIDATION_ROWS = 128


@dataclass
class Dataset:
    """The source of pretraining. A batch depends only on the seed and the step."""

    windows: Windows
    config: DecisionPretrainedConfig
    problem: Problem
    settings: TrainSettings
    seed: int
    resumes_every: int = 1

    def draw(self, step: int) -> list[Histories]:
        rng = stream(self.seed, "train", "batch", step)
        return [self._batch(self.windows.at(step), self.settings.batch_size, rng)]

    def held_out(self) -> Iterator[Histories]:
        rows = min(self.settings.batch_size, VALIDATION_ROWS)
        rng = stream(self.seed, "validation", "batch")
        for _ in range(VALIDATION_BATCHES):
            yield self._batch(self.windows.validation, rows, rng)

    def _batch(self, data: Examples, rows: int, rng: np.random.Generator) -> Histories:
        return draw_histories(
            data, self.config, self.problem, rows, self.settings.contexts, rng
        )


def supervised(source: Source, model: Predictor, loss: Loss | None = None) -> Setup:
    """By default the loss is the label's own."""
    label = LABELS[model.settings.predicts]
    of_rows = loss or label.loss
    return Setup(
        source,
        context=partial(inputs, model),
        label=lambda histories: tensors.tensor(label.targets(histories), model.device),
        network=model,
        loss=lambda outputs, target: of_rows(
            outputs.flatten(0, 2).float(), target.flatten(0, 2)
        ),
        model=model,
    )


def pretraining_setup(recipe: Recipe, data: Path | None) -> Setup:
    """Without a stored dataset, new tasks are collected all through training."""
    settings = recipe.train
    seed = recipe.seed
    windows = open_windows(recipe, data)
    # A dataset's histories may be longer than this recipe's.
    problem = replace(recipe.data_problem, steps=windows.validation.history.action.shape[1])
    model = new_model(recipe.model.network, recipe.task, problem, seed)
    loss = own_loss(settings.loss) if settings.loss else None
    return supervised(Dataset(windows, model.config, problem, settings, seed), model, loss)
