"""`dpt generate`."""

from pathlib import Path

from data_gen.datasets.writing import write_dataset
from dpt.commands import capacity
from dpt.commands.arguments import command
from dpt.commands.own_inputs import rests_on_own_code
from dpt.config.recipe import Recipe
from dpt.runtime import distributed


@command
def generate(recipe: Recipe, out: str | Path) -> bool:
    """Roll out the recipe's collectors, and write their labelled histories.

    Returns whether the dataset is complete, which a job array's other shards may not be.
    """
    source = recipe.source()
    settings = recipe.settings("data")
    recipe.task.check_installed()
    workers = capacity.for_generation(recipe).workers
    tasks = recipe.data.tasks
    own_code = rests_on_own_code(settings, recipe.task)
    finished = write_dataset(
        Path(out), source, tasks, recipe.seed, settings, workers, recipe.share, own_code
    )
    return any(distributed.total(finished))
