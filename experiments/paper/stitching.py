"""The path that a model takes on the task that neither of its two runs solves."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from data_gen.history import History
from data_gen.tasks.dark_rooms import RUN_GOALS, RUN_STARTS
from dpt.commands.offline import offline_tasks
from dpt.config.recipe import Recipe
from dpt.config.settings import COLDEST
from dpt.model.checkpoint import load_model
from dpt.predictors.transformer_agent import ModelAgent
from dpt.reporting.styles import COLOURS, MODEL_COLOUR


def draw(recipe: Recipe, checkpoint: Path, path: Path) -> None:
    task_set = offline_tasks(recipe)["two_runs"]
    played = History.blank(
        task_set.tasks, task_set.problem.spaces, task_set.problem.spaces.period
    )
    agent = partial(ModelAgent, load_model(checkpoint), temperature=COLDEST)
    task_set.score_block(agent, 0, played.record)

    figure = Figure(figsize=(6.2, 4.2), layout="constrained")
    axes = figure.subplots()
    for number, ends in enumerate(zip(RUN_STARTS, RUN_GOALS, strict=True)):
        style = {"color": COLOURS[number], "linewidth": 11, "alpha": 0.3}
        axes.plot(*np.divmod(ends, 10), label=f"Given run {number + 1}", **style)
    x, y = np.divmod(played.state[0], 10)
    axes.plot(x, y, color=MODEL_COLOUR, marker="o", markersize=4, label="DPT's path")
    for cell, marker, label in ((RUN_STARTS[0], "s", "Start"), (RUN_GOALS[1], "*", "Goal")):
        axes.plot(*divmod(cell, 10), f"k{marker}", markersize=13, fillstyle="none", label=label)
    axes.set(xticks=range(10), yticks=range(10), xlim=(-0.5, 9.5), ylim=(-0.5, 9.5))
    axes.set(xlabel="x", ylabel="y", aspect="equal")
    axes.grid(alpha=0.25)
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, labelspacing=1)
    figure.savefig(path, dpi=110)
