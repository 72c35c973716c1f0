"""Does a short training give a better explorer if it starts from the generalist?

The two networks have layers of one kind, but other inputs and heads, so only those carry over.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dpt import commands
from dpt.commands.training import run_training
from dpt.evaluation.scoring import TaskSet
from dpt.evaluation.statistics import estimate
from dpt.methods.protocol import Training
from dpt.model.checkpoint import load_model
from dpt.reporting.table import with_error
from experiments.pages import fill, markdown_table
from experiments.pretrain import FOLDER

FAMILIES = "river", "four_codes", "varibad_grid"
MINUTES, SEEDS, TASKS = 0.1, 2, 300


def regret(family: str, seed: int, is_warm: bool) -> np.ndarray:
    generalist = load_model(FOLDER / "generalist")
    explorer = {"minutes": MINUTES, "width": generalist.settings.width}
    recipe = commands.load_recipe(family, {"seed": seed, "explorer": explorer}).for_companion()
    plan = recipe.model.plan(recipe)
    setup = recipe.model.setup(Training(recipe, plan.schedule))
    if is_warm:
        setup.model.layers.load_state_dict(generalist.layers.state_dict())
    with TemporaryDirectory() as out:
        run_training(setup, recipe, plan, Path(out))
    tasks = TaskSet(recipe.task, recipe.eval_problem, 0, "test", TASKS, measures_kl=False)
    return tasks.score(recipe.model.agent(setup.model.eval())).regret


def row(family: str) -> list[str]:
    cold, warm = (
        np.mean([regret(family, seed, is_warm) for seed in range(SEEDS)], axis=0)
        for is_warm in (False, True)
    )
    return [family, *(with_error(estimate(x)) for x in (cold, warm, warm - cold))]


if __name__ == "__main__":
    header = ["Family", "From random weights", "From the generalist", "Difference"]
    fill("experiments/suite/README.md", "warm", markdown_table(header, map(row, FAMILIES)))
