"""`dpt finetune`."""

from dataclasses import replace
from pathlib import Path

from baselines.errors import InputError
from dpt.commands import capacity
from dpt.commands.arguments import command
from dpt.commands.claiming import claiming, refuse_shards
from dpt.commands.own_inputs import traces
from dpt.commands.own_network import check_network
from dpt.commands.train import is_trained
from dpt.config.recipe import Recipe
from dpt.methods.protocol import Training
from dpt.methods.registry import DEFAULT
from dpt.model.finding import find_record
from dpt.predictors.finetuning_plan import plan_finetuning
from dpt.predictors.method import PredictorMethod


@command
def finetune(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> None:
    """Train a checkpoint further on its own runs, or without one, random weights."""
    refuse_shards(recipe, "finetune")
    out = Path(out)
    start = None if model is None else find_record(model)
    if not isinstance(recipe.model, PredictorMethod):
        recipe = recipe.of_kind(DEFAULT)
    method = start.method if start else recipe.model
    if start and not isinstance(method, PredictorMethod):
        raise InputError(
            f"checkpoint {start.folder} holds {method.name}, which cannot be fine-tuned"
        )

    plan = plan_finetuning(recipe, method, recipe.finetune)
    earlier = None
    if start:
        start.check_fit(recipe.task, recipe.family)
        for case in plan.cases:
            start.check_fit(case.task, case.family)
        plan.settings["start"] = start.recipe
        earlier = {"checkpoint": start.fingerprint, **start.training}
    extended = replace(method, network=recipe.finetune.extend(method.network))
    capacity.check_acting(recipe, extended.network, recipe.finetune.tasks, "finetune.tasks")
    identity = {"checkpoint": start.fingerprint if start else None} | plan.settings
    # Fine-tuning has its own loss.
    without_loss = replace(recipe, train=replace(recipe.train, loss=None))
    inputs = traces(recipe, (), plan.cases) | check_network(without_loss, extended)

    with claiming(recipe, out, "finetune", identity, inputs=inputs):
        if not is_trained(out):
            from dpt.commands.training import run_training
            from dpt.predictors.finetuning import finetuning_setup

            setup = finetuning_setup(Training(recipe, plan.schedule), start or method.network)
            run_training(setup, recipe, plan, out, earlier)
