"""`dpt run`."""

import logging
from dataclasses import replace
from pathlib import Path

from data_gen.io.ownership import OWNER, check_output
from data_gen.io.storage import read_json
from dpt.commands import capacity
from dpt.commands.arguments import command, refuse_batches
from dpt.commands.batched import run_batched
from dpt.commands.claiming import claiming, refuse_shards, refuse_sharing
from dpt.commands.evaluate import evaluate
from dpt.commands.generate import generate
from dpt.commands.own_network import check_network
from dpt.commands.train import is_trained, plan_explorer, train_explorer, train_model
from dpt.config.compatibility import check_model, check_playing, explorer_misfit
from dpt.config.names import check_names
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.evaluation.summary import Summary
from dpt.planning.method import EXPLORER


@command
def run(recipe: Recipe, out: str | Path) -> Summary | None:
    """Generate, train and evaluate, into `out/data`, `out/model` and `out/eval`.

    If the recipe asks for an explorer, that goes into `out/explorer`, and joins the table.
    In batches, there is always an explorer, and no data or model.
    """
    if recipe.batching:
        return run_batched(recipe, Path(out))
    if recipe.model.kind == "dream":
        refuse_sharing(recipe, "DREAM")
    refuse_shards(recipe, "run")
    out, network_traces, plan = Path(out), check_run(recipe), None
    if recipe.explorer and (cause := explorer_misfit(recipe)):
        logging.getLogger("dpt").warning("Only the DPT is trained, since %s", cause)
        recipe = replace(recipe, explorer=None)
    if recipe.explorer:
        check_names([recipe.model.kind, EXPLORER], recipe.eval.agents)
        capacity.check_acting(recipe, recipe.explorer.network, recipe.eval.tasks, "eval.tasks")
        plan = plan_explorer(recipe)
        check_output(out / EXPLORER, "train", plan.settings, plan.inputs)
    with claiming(recipe, out, "run", run_settings(recipe)):
        if data := out / "data" if reads_dataset(recipe) else None:
            generate(recipe, data)
        train_model(recipe, data, out / "model", network_traces)
        if plan:
            train_explorer(recipe, plan, out / EXPLORER)
        if not is_trained(out / EXPLORER):
            return evaluate(recipe, out / "eval", out / "model")
        _set_aside_without_explorer(out / "eval")
        models = {recipe.model.kind: out / "model", EXPLORER: out / EXPLORER}
        return evaluate(recipe, out / "eval", models)


def _set_aside_without_explorer(folder: Path) -> None:
    """A run may be given its explorer later, and then keeps its first table too."""
    if (folder / OWNER).exists() and "checkpoint" in read_json(folder / OWNER, 1)["settings"]:
        folder.rename(folder.with_name("eval-without-explorer"))


def check_run(recipe: Recipe) -> Settings:
    """Refuse now what a later stage would. Returns the traces of `check_network`."""
    refuse_batches(recipe, "a DPT")
    recipe.source()
    check_model(recipe, recipe.data.labels)
    check_playing(recipe, recipe.model)
    recipe.task.check_installed()
    capacity.for_generation(recipe)
    capacity.for_evaluation(recipe, [recipe.model])
    return check_network(recipe, recipe.model, recipe.train.loss)


def run_settings(recipe: Recipe) -> Settings:
    return recipe.settings("data", *recipe.model_sections, "eval")


def reads_dataset(recipe: Recipe) -> bool:
    return recipe.model.kind != "dream" and not recipe.data.fresh
