"""`dpt run`."""

from pathlib import Path

from dpt.commands import capacity
from dpt.commands.arguments import command
from dpt.commands.claiming import claiming, refuse_shards, refuse_sharing
from dpt.commands.judging import evaluate
from dpt.commands.making import generate, train
from dpt.commands.own_network import check_network
from dpt.config.compatibility import check_model, check_playing
from dpt.config.recipe import Recipe
from dpt.evaluation.summary import Summary


@command
def run(recipe: Recipe, out: str | Path) -> Summary | None:
    """Generate, train and evaluate, into `out/data`, `out/model` and `out/eval`."""
    out, settings = Path(out), recipe.settings("data", *recipe.model_sections, "eval")
    is_dream = recipe.model.kind == "dream"
    data = None if is_dream or recipe.data.fresh else out / "data"
    (refuse_sharing if is_dream else refuse_shards)(recipe, "DREAM" if is_dream else "run")
    recipe.source()
    check_model(recipe, recipe.data.labels)
    check_playing(recipe, recipe.model)
    recipe.task.check_installed()
    capacity.for_generation(recipe)
    capacity.for_evaluation(recipe, recipe.model)
    check_network(recipe, recipe.model, recipe.train.loss)
    with claiming(recipe, out, "run", settings):
        if data:
            generate(recipe, data)
        train(recipe, data, out / "model")
        return evaluate(recipe, out / "eval", out / "model")
