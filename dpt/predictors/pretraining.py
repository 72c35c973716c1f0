"""Pretraining: predict each query's label, given a context."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from baselines.protocol import Problem
from data_gen.seeding import stream
from dpt.config.settings import TrainSettings
from dpt.model.checkpoint import Predictor
from dpt.networks import tensors
from dpt.networks.config import DecisionPretrainedConfig
from dpt.predictors.histories import Histories, draw_histories
from dpt.predictors.inputs import inputs
from dpt.predictors.labels import LABELS
from dpt.training.losses import Loss
from dpt.training.trainer import Setup, Source
from dpt.training.windows import Windows

# The validation loss is of so many batches, of at most so many histories.
VALIDATION_BATCHES, VALIDATION_ROWS = 32, 128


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
        sizes = self.settings.batch_size, self.settings.contexts
        rng = stream(self.seed, "train", "batch", step)
        return [draw_histories(self.windows.at(step), self.config, self.problem, *sizes, rng)]

    def held_out(self) -> Iterator[Histories]:
        sizes = min(self.settings.batch_size, VALIDATION_ROWS), self.settings.contexts
        rng = stream(self.seed, "validation", "batch")
        for _ in range(VALIDATION_BATCHES):
            yield draw_histories(
                self.windows.validation, self.config, self.problem, *sizes, rng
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
