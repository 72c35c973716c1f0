"""`dpt finetune`."""

from dataclasses import asdict
from pathlib import Path

from data_gen.io.storage import as_path
from dpt.commands.arguments import command
from dpt.commands.claiming import claiming, refuse_shards
from dpt.commands.own_inputs import traces
from dpt.commands.train import is_trained
from dpt.config.compatibility import (
    check_finetune,
)
from dpt.config.families import task_settings
from dpt.config.mix import read_mix
from dpt.config.recipe import Recipe
from dpt.model.folder import read_record
from dpt.runtime import memory


@command
def finetune(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> None:
    """Train a checkpoint further on its own runs, or without one, random weights."""
    refuse_shards(recipe, "finetune")
    out, cases = Path(out), read_mix(recipe)
    start = None if model is None else read_record(as_path(model, "model"))
    architecture = recipe.finetune.extend(start.settings if start else recipe.model)
    check_finetune(recipe, cases, architecture)
    if start:
        start.require_dpt("be fine-tuned")
        start.check_fit(recipe.task, recipe.family)
        for case in cases:
            start.check_fit(case.task, case.family)
    memory.check_acting(recipe, architecture, recipe.finetune.tasks, "finetune.tasks")

    settings = recipe.settings("finetune") | {"model": asdict(architecture)}
    settings["start"] = start.recipe if start else None
    if recipe.finetune.mix and (outside := [case for case in cases if case.task.external]):
        # Their facts say which of their tasks it meets.
        settings["mixed"] = [task_settings(case.family, case.task) for case in outside]
    earlier = {"checkpoint": start.fingerprint, **start.training} if start else None
    identity = {"checkpoint": start.fingerprint if start else None} | settings
    inputs = traces(recipe, recipe.finetune.teachers, cases)
    with claiming(recipe, out, "finetune", identity, inputs=inputs):
        if not is_trained(out):
            from dpt.training.finetuning import Finetuning
            from dpt.training.trainer import optimise

            optimise(Finetuning(recipe, cases, start), recipe, out, settings, earlier)
