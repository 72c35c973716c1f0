"""Where three agents spend their first episodes in two MDPs, averaged over test tasks."""

from functools import partial
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from baselines.protocol import AgentFactory, Transition
from baselines.tabular.psrl import TruePriorPSRL
from data_gen.tasks.base import Tasks
from data_gen.tasks.rooms import RoomTasks
from dpt.agents.model_agent import ModelAgent
from dpt.commands import load_recipe
from dpt.evaluation.scoring import TaskSet
from dpt.model.checkpoint import load_model
from experiments.pretrain import FOLDER

TASKS = 200
SHOWN = 10
# The episodes that are played, and what a state's height in the picture means. In a random
# MDP every agent visits all states about equally, which makes no picture.
ROWS = {"river": (50, "State, up the river"), "dark_room": (SHOWN, "Steps from the goal")}


def _heights(tasks: Tasks, states: int) -> Int[np.ndarray, "task state"]:
    if isinstance(tasks, RoomTasks):
        return tasks.room.distance[tasks.targets[:, 0]]
    return np.tile(np.arange(states), (len(tasks), 1))


def _shares(task_set: TaskSet, build: AgentFactory) -> Float[np.ndarray, "height ep"]:
    spaces = task_set.problem.spaces
    heights, period = _heights(task_set.draw_block(0)[0], spaces.states), spaces.period
    counts = np.zeros((heights.max() + 1, task_set.problem.steps // period))

    def count(time: int, transition: Transition) -> None:
        arrived = heights[np.arange(TASKS), transition.next_observation]
        counts[:, time // period] += np.bincount(arrived, minlength=len(counts))

    task_set.score_block(build, 0, count)
    return (counts / counts.sum(axis=0))[:, :SHOWN]


def draw(path: Path) -> None:
    figure, scale = Figure(figsize=(11, 5.5), layout="constrained"), LogNorm(0.005, 1)
    for row, (family, (episodes, label)) in zip(
        figure.subplots(len(ROWS), 3, sharey="row"), ROWS.items(), strict=True
    ):
        task = load_recipe(family).task
        task_set = TaskSet(task, task.problem(episodes), 0, "test", TASKS)
        agents = {
            "true-prior PSRL": TruePriorPSRL().build,
            "pretrained DPT": partial(ModelAgent, load_model(FOLDER / family)),
            "fine-tuned DPT": partial(ModelAgent, load_model(FOLDER / f"{family}_finetuned")),
        }
        for axes, (name, build) in zip(row, agents.items(), strict=True):
            shares = np.maximum(_shares(task_set, build), scale.vmin)
            centres = np.arange(SHOWN) + 1, np.arange(len(shares))
            image = axes.pcolormesh(*centres, shares, norm=scale, cmap="Blues")
            axes.set_title(f"{family}: {name}", loc="left")
            axes.set_xlabel("Episode")
            axes.locator_params(integer=True)
        row[0].set_ylabel(label)
    figure.colorbar(image, ax=figure.axes, label="Share of the episode's steps", shrink=0.6)
    figure.savefig(path, dpi=100)
