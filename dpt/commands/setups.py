"""From a recipe to the parts of the training loop. Importing this imports torch."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from data_gen.datasets.writing import collect_shard
from dpt.config.changes import Case
from dpt.config.recipe import Recipe
from dpt.config.settings import TrainSettings
from dpt.evaluation.scoring import TaskSet
from dpt.methods.dream import training as dreaming
from dpt.methods.explorer import training as exploring
from dpt.methods.generalist import training as generalising
from dpt.model.checkpoint import load_model, new_explorer, new_model, with_settings
from dpt.model.folder import CheckpointRecord
from dpt.planning.settings import Schedule
from dpt.predictors import finetuning
from dpt.predictors.pretraining import Dataset, supervised
from dpt.runtime.devices import choose_device
from dpt.training.losses import own_loss
from dpt.training.monitor import Monitor
from dpt.training.trainer import Setup, train
from dpt.training.windows import FreshWindows, StoredWindows, Windows

# Narrower models should keep a GPU waiting for launches, which bfloat16 adds to.
BFLOAT16_WIDTH = 128


def pretraining_setup(recipe: Recipe, data: Path | None) -> Setup:
    settings, seed, problem = recipe.train, recipe.seed, recipe.data_problem
    if recipe.model.kind == "dream":
        return dreaming.setup(
            recipe.task, recipe.model.width, recipe.dream, settings.batch_size, seed
        )
    windows: Windows
    if data:
        windows = StoredWindows(data, settings, seed)
    else:
        collect = partial(collect_shard, recipe.source(), seed)
        windows = FreshWindows(collect, recipe.data.tasks, settings, recipe.workers)
    # A dataset's histories may be longer than this recipe's.
    problem = replace(problem, steps=windows.validation.history.action.shape[1])
    model = new_model(recipe.model, recipe.task, problem, seed)
    loss = own_loss(settings.loss) if settings.loss else None
    return supervised(Dataset(windows, model.config, problem, settings, seed), model, loss)


def explorer_setup(recipe: Recipe, schedule: Schedule) -> Setup:
    assert recipe.explorer
    task, problem = recipe.task, recipe.eval_problem
    model = new_explorer(
        recipe.explorer.network, task, problem, schedule.exemplars, recipe.seed
    )
    if recipe.explorer.general:
        return generalising.setup(generalising.MixedRuns(model, schedule, recipe.seed))
    return exploring.setup(exploring.OwnRuns(model, task, problem, schedule, recipe.seed))


def finetuning_setup(
    recipe: Recipe, cases: list[Case], start: CheckpointRecord | None
) -> Setup:
    settings, seed = recipe.finetune, recipe.seed
    if start:
        model = load_model(start.folder, trust=recipe.named_code)
    else:
        model = new_model(recipe.policy, recipe.task, recipe.data_problem, seed)
    model = with_settings(model, settings.extend(model.settings))
    usual = recipe.task.problem(settings.episodes)
    return finetuning.setup(finetuning.OwnRuns(model, cases, usual, settings, seed))


def run_training(
    setup: Setup,
    recipe: Recipe,
    section: str,
    settings: TrainSettings,
    out: Path,
    stored: Mapping[str, Any],
    earlier: Mapping[str, Any] | None = None,
) -> None:
    """`stored` becomes the checkpoint's recipe, and `earlier` the cost of its start."""
    device = choose_device(recipe.device)
    pretrains = section == "train" and recipe.model.kind == "dpt"
    validation = TaskSet(
        recipe.task,
        recipe.eval_problem,
        recipe.seed,
        "validation",
        settings.validation_tasks,
        measures_kl=pretrains,
    )
    monitor = Monitor(out, section, settings, validation, device, stored, earlier)
    train(setup, settings, monitor, mixed=pretrains and mixes_precision(recipe, device))


def mixes_precision(recipe: Recipe, device: torch.device) -> bool:
    gains = device.type == "cuda" and recipe.model.width >= BFLOAT16_WIDTH
    return recipe.precision == "bfloat16" or (recipe.precision == "auto" and gains)
