"""`dpt train`."""

import hashlib
import logging
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from baselines.errors import InputError
from baselines.protocol import Spaces
from data_gen.datasets.reading import check_shards, read_manifest
from data_gen.io.share import is_lead
from dpt.commands import capacity
from dpt.commands.arguments import command
from dpt.commands.batched import train_batched
from dpt.commands.claiming import claiming, refuse_shards, refuse_sharing
from dpt.commands.own_inputs import rests_on_own_code, traces
from dpt.commands.own_network import check_network
from dpt.config.changes import Case
from dpt.config.compatibility import check_model, explorer_misfit, require_pretrainable
from dpt.config.families import as_trained, misfit_hint, task_difference
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.model.folder import RECORD, read_record
from dpt.planning.method import EXPLORER
from dpt.planning.settings import Schedule
from dpt.runtime.resume import RESUME


class ExplorerPlan(NamedTuple):
    schedule: Schedule
    # Its checkpoint's recipe, and the outside code and files that it rests on.
    settings: Settings
    inputs: Settings


@command
def train(recipe: Recipe, data: str | Path | None, out: str | Path) -> None:
    """Train the recipe's explorer if it asks for one, and otherwise its model."""
    if recipe.explorer is None and not recipe.batching:
        return train_model(recipe, data, out)
    if data is not None:
        raise InputError("the explorer plays its own runs; leave out --data or --explorer")
    if recipe.batching:
        return train_batched(recipe, Path(out))
    return train_explorer(recipe, plan_explorer(recipe), Path(out))


def train_model(
    recipe: Recipe,
    data: str | Path | None,
    out: str | Path,
    network_traces: Settings | None = None,
) -> None:
    """Pretrain a DPT on a dataset or on fresh tasks, or meta-train DREAM.

    A caller that has run `check_network` passes its `network_traces`.
    """
    require_pretrainable(recipe.family, recipe.task)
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

    if network_traces is None:
        network_traces = check_network(recipe, recipe.model, recipe.train.loss)
    with claiming(recipe, out, "train", identity, inputs=inputs | network_traces):
        if not is_trained(out):
            from dpt.commands.setups import pretraining_setup, run_training

            setup = pretraining_setup(recipe, None if data is None else Path(data))
            run_training(setup, recipe, "train", recipe.train, out, settings)


def train_explorer(recipe: Recipe, plan: ExplorerPlan, out: Path) -> None:
    schedule, settings, inputs = plan
    with claiming(recipe, out, "train", settings, inputs=inputs):
        if not is_trained(out):
            from dpt.commands.setups import explorer_setup, run_training

            setup = explorer_setup(recipe, schedule)
            run_training(setup, recipe, EXPLORER, schedule, out, settings)


def plan_explorer(recipe: Recipe) -> ExplorerPlan:
    """Refuse an explorer that cannot be trained."""
    assert recipe.explorer
    require_pretrainable(recipe.family, recipe.task)
    refuse_sharing(recipe, "the explorer")
    if cause := explorer_misfit(recipe):
        raise InputError(cause)
    if recipe.explorer.general and recipe.family != "mixed_mdp":
        raise InputError(f"explorer.general trains on mixed_mdp, not on {recipe.family}")
    recipe.task.check_installed()
    problem, network = recipe.eval_problem, recipe.explorer.network
    capacity.check_acting(recipe, network, 2, "the task's size")
    schedule = recipe.explorer.schedule(
        recipe.task, problem, recipe.eval.tuning_tasks, recipe.eval_seed
    )
    settings = recipe.settings() | {"model": asdict(network), EXPLORER: asdict(schedule)}
    inputs = traces(recipe, (), [Case(recipe.family, recipe.task, problem)])
    return ExplorerPlan(schedule, settings, inputs)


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


def is_trained(out: Path) -> bool:
    return not (out / RESUME).exists() and (out / RECORD).exists() and read_record(out).finished
