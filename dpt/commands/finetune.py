"""`dpt finetune`."""

from pathlib import Path

from baselines.errors import InputError
from dpt.commands import capacity
from dpt.commands.arguments import command
from dpt.commands.claiming import claiming, refuse_shards
from dpt.commands.own_inputs import traces
from dpt.commands.own_network import check_network
from dpt.commands.train import is_trained
from dpt.config.agents import options_of
from dpt.config.changes import read_mix
from dpt.config.compatibility import check_finetune
from dpt.config.families import task_settings
from dpt.config.recipe import Recipe
from dpt.model.finding import find_record


@command
def finetune(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> None:
    """Train a checkpoint further on its own runs, or without one, random weights."""
    refuse_shards(recipe, "finetune")
    out, cases = Path(out), read_mix(recipe)
    start = None if model is None else find_record(model)
    if start and start.kind != "dpt":
        held = "DREAM" if start.kind == "dream" else "an explorer"
        raise InputError(f"checkpoint {start.folder} holds {held}, which cannot be fine-tuned")
    architecture = recipe.finetune.extend(start.settings if start else recipe.policy)
    check_finetune(recipe, cases, architecture)
    if start:
        start.check_fit(recipe.task, recipe.family)
        for case in cases:
            start.check_fit(case.task, case.family)
    capacity.check_acting(recipe, architecture, recipe.finetune.tasks, "finetune.tasks")

    settings = recipe.settings("finetune") | {"model": options_of(architecture)}
    settings["start"] = start.recipe if start else None
    if recipe.finetune.mix and (outside := [case for case in cases if case.task.external]):
        # Their facts say which of their tasks it meets.
        settings["mixed"] = [task_settings(case.family, case.task) for case in outside]
    earlier = {"checkpoint": start.fingerprint, **start.training} if start else None
    identity = {"checkpoint": start.fingerprint if start else None} | settings
    inputs = traces(recipe, (), cases)
    inputs |= check_network(recipe, architecture)
    with claiming(recipe, out, "finetune", identity, inputs=inputs):
        if not is_trained(out):
            from dpt.commands.setups import finetuning_setup, run_training

            setup = finetuning_setup(recipe, cases, start)
            run_training(setup, recipe, "finetune", recipe.finetune, out, settings, earlier)
