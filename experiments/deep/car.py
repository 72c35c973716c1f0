"""Steps until MountainCar's goal is first reached."""

from dataclasses import replace
from functools import partial

import numpy as np

from data_gen.io.parallel import in_parallel
from data_gen.tasks.base import Split
from dpt import commands
from dpt.evaluation.scoring import TaskSet
from experiments.deep.waiting import PAGE, SEEDS, Waits, kept, listed, steps_until
from experiments.pages import fill, markdown_table

EPISODES = 250
# Each agent's own exploration constant is tuned, over as many values.
GRIDS = {
    "dqn": ("epsilon", (0.01, 0.1, 0.3)),
    "simhash_dqn": ("bonus", (0.3, 1.0, 3.0)),
    "pseudo_count_dqn": ("bonus", (0.3, 1.0, 3.0)),
}


def _steps(name: str, value: float, split: Split) -> Waits:
    recipe = commands.load_recipe("mountain_car", {"eval.episodes": EPISODES})
    baseline = replace(recipe.agents[name].candidates[0], **{GRIDS[name][0]: value})
    task_set = TaskSet(recipe.task, recipe.eval_problem, 0, split, SEEDS)
    measure = partial(steps_until, task_set, baseline.build, lambda _, step: step.terminated)
    return kept(f"car/{name}_{value}_{split}", measure)


def _capped_mean(waits: Waits) -> float:
    return float(np.mean([wait or 200 * EPISODES for wait in waits]))


def _row(name: str) -> list[str]:
    option, values = GRIDS[name]
    best = min(values, key=lambda value: _capped_mean(_steps(name, value, "validation")))
    return [f"`{name}`", f"`{option}` {best:g}", listed(_steps(name, best, "test"))]


def mountain_car() -> None:
    rows = in_parallel([partial(_row, name) for name in GRIDS], None, "Agents")
    fill(PAGE, "car", markdown_table(["Agent", "Tuned", "Steps to the goal, by run"], rows))
