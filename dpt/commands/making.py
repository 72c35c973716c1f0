"""The commands that make datasets and checkpoints."""

import hashlib
import logging
from pathlib import Path
from typing import Any

from baselines.errors import InputError
from baselines.protocol import Spaces
from data_gen.datasets.reading import check_shards, read_manifest
from data_gen.datasets.writing import write_dataset
from data_gen.io.share import is_lead
from dpt.commands import capacity
from dpt.commands.arguments import command
from dpt.commands.claiming import claiming, refuse_shards, refuse_sharing
from dpt.commands.own_inputs import rests_on_own_code, traces
from dpt.commands.own_network import check_network
from dpt.config.agents import options_of
from dpt.config.compatibility import (
    check_finetune,
    check_model,
    learning_agent,
    require_pretrainable,
)
from dpt.config.families import as_trained, misfit_hint, task_difference, task_settings
from dpt.config.mix import Case, read_mix
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.model.folder import RECORD, RESUME, read_record
from dpt.runtime import distributed


@command
def generate(recipe: Recipe, out: str | Path) -> bool:
    """Roll out the recipe's collectors, and write their labelled histories.

    Returns whether the dataset is complete, which a job array's other shards may not be.
    """
    source, settings = recipe.source(), recipe.settings("data")
    recipe.task.check_installed()
    workers, tasks = capacity.for_generation(recipe).workers, recipe.data.tasks
    own_code = rests_on_own_code(settings, recipe.task)
    finished = write_dataset(
        Path(out), source, tasks, recipe.seed, settings, workers, recipe.share, own_code
    )
    return any(distributed.total(finished))


@command
def train(recipe: Recipe, data: str | Path | None, out: str | Path) -> None:
    """Pretrain a DPT on a dataset or on fresh tasks, or meta-train DREAM."""
    require_pretrainable(recipe)
    refuse_shards(recipe, "train")
    out, is_dream = Path(out), recipe.model.kind == "dream"
    if is_dream:
        refuse_sharing(recipe, "DREAM")
        if data is not None:
            logging.getLogger("dpt").warning("DREAM plays its own trials; %s is not read", data)
        check_model(recipe, recipe.data.labels)
        settings = identity = recipe.settings(*recipe.model_sections)
    elif (data is None) != recipe.data.fresh:
        raise InputError(
            "train needs either --data DIR, from `dpt generate`, or --data.fresh=true"
        )
    elif data is None:
        recipe.source()
        check_model(recipe, recipe.data.labels)
        recipe.task.check_installed()
        recipe = capacity.for_generation(recipe)
        settings = identity = recipe.settings("data", "model", "train")
    else:
        settings, identity = _on_dataset(recipe, Path(data))
    capacity.check_acting(
        recipe, recipe.model, recipe.train.validation_tasks, "train.validation_tasks"
    )

    if is_dream or data is None:
        case = Case(recipe.family, recipe.task, recipe.data_problem)
        inputs = traces(recipe, settings["agents"], [case])
    else:
        # The same settings may have made other data, with other code.
        own_code = rests_on_own_code(settings, recipe.task)
        inputs = {"the dataset": _content(Path(data))} if own_code else {}

    inputs |= check_network(recipe, recipe.model, recipe.train.loss)
    with claiming(recipe, out, "train", identity, inputs=inputs):
        if not _is_trained(out):
            from dpt.commands.setups import pretraining_setup, run_training

            setup = pretraining_setup(recipe, None if data is None else Path(data))
            run_training(setup, recipe, "train", out, settings)


@command
def finetune(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> None:
    """Train a checkpoint further on its own runs, or without one, random weights."""
    refuse_shards(recipe, "finetune")
    out, cases = Path(out), read_mix(recipe)
    start = None if model is None else read_record(Path(model))
    architecture = recipe.finetune.extend(start.settings if start else recipe.policy)
    check_finetune(recipe, cases, architecture)
    if start:
        start.require_dpt("be fine-tuned")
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
    inputs = traces(recipe, recipe.finetune.teachers, cases)
    inputs |= check_network(recipe, architecture)
    with claiming(recipe, out, "finetune", identity, inputs=inputs):
        if not _is_trained(out):
            from dpt.commands.setups import finetuning_setup, run_training

            setup = finetuning_setup(recipe, cases, start)
            run_training(setup, recipe, "finetune", out, settings, earlier)


@command
def learn(recipe: Recipe, out: str | Path) -> dict[str, Any]:
    """Train one deep agent on one task, for a long time. Returns its `summary.json`."""
    refuse_sharing(recipe, "learn")
    out, baseline, settings = Path(out), learning_agent(recipe), recipe.settings("learn")
    capacity.check_learning(recipe, baseline)
    inputs = traces(recipe, (), [Case(recipe.family, recipe.task, recipe.task.problem(1))])
    with claiming(recipe, out, "learn", settings, inputs=inputs):
        from dpt.training import learning

        return learning.learn(recipe, baseline, out, settings)


def _on_dataset(recipe: Recipe, data: Path) -> tuple[Settings, Settings]:
    """Check a dataset. Returns the checkpoint's recipe, and the identity of its folder."""
    manifest, settings = read_manifest(data), recipe.settings("model", "train")
    made_with = manifest["settings"]
    spaces = Spaces.from_json(manifest["spaces"])
    difference = task_difference(made_with["task"], settings["task"])
    if difference or (recipe.task.external and spaces != recipe.data_problem.spaces):
        raise InputError(
            f"dataset {data} was made for {made_with['task']['family']} ({spaces}), and does "
            f"not fit {recipe.family} ({recipe.data_problem.spaces}): "
            f"{difference or 'the spaces differ'}{misfit_hint(made_with['task'], recipe.task)}"
        )
    check_model(recipe, made_with["data"]["labels"])
    if is_lead():
        check_shards(data)
    # The checkpoint records how its data was really made, whatever this recipe says.
    settings |= {"data": made_with["data"], "agents": made_with["agents"]}
    settings["task"] = as_trained(made_with["task"], settings["task"])
    return settings, settings | {"data_seed": made_with["seed"]}


def _content(data: Path) -> str:
    checksums = [shard["sha256"] for shard in read_manifest(data)["shards"].values()]
    return hashlib.sha256(repr(checksums).encode()).hexdigest()


def _is_trained(out: Path) -> bool:
    return not (out / RESUME).exists() and (out / RECORD).exists() and read_record(out).finished
