"""`dpt run`."""

from pathlib import Path

from dpt.commands import capacity
from dpt.commands.arguments import command
from dpt.commands.claiming import claiming, refuse_shards, refuse_sharing
from dpt.commands.evaluate import evaluate
from dpt.commands.generate import generate
from dpt.commands.own_network import check_network
from dpt.commands.train import train
from dpt.config.compatibility import check_model, check_playing
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.evaluation.summary import Summary


@command
def run(recipe: Recipe, out: str | Path) -> Summary | None:
    """Generate, train and evaluate, into `out/data`, `out/model` and `out/eval`."""
    out, is_dream = Path(out), recipe.model.kind == "dream"
    (refuse_sharing if is_dream else refuse_shards)(recipe, "DREAM" if is_dream else "run")
    check_run(recipe)
    with claiming(recipe, out, "run", run_settings(recipe)):
        if data := out / "data" if reads_dataset(recipe) else None:
            generate(recipe, data)
        train(recipe, data, out / "model")
        return evaluate(recipe, out / "eval", out / "model")


def check_run(recipe: Recipe) -> None:
    """Refuse now what a later stage would."""
    recipe.source()
    check_model(recipe, recipe.data.labels)
    check_playing(recipe, recipe.model)
    recipe.task.check_installed()
    capacity.for_generation(recipe)
    capacity.for_evaluation(recipe, [recipe.model])
    check_network(recipe, recipe.model, recipe.train.loss)


def run_settings(recipe: Recipe) -> Settings:
    return recipe.settings("data", *recipe.model_sections, "eval")


def reads_dataset(recipe: Recipe) -> bool:
    return recipe.model.kind != "dream" and not recipe.data.fresh
