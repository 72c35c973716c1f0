"""DREAM, DPT and RL² on the bus tasks."""

from functools import partial
from pathlib import Path

import numpy as np

from baselines.priors.buses import MAP, RIDE, cell_of
from baselines.protocol import AgentFactory, Transition
from data_gen.io.parallel import in_parallel
from dpt import commands
from dpt.commands.evaluate import online_tasks
from dpt.evaluation.scoring import Scores
from dpt.evaluation.statistics import estimate
from dpt.model.checkpoint import load_agent
from dpt.model.folder import read_record
from dpt.reporting.table import with_error
from experiments.deep.waiting import PAGE, WORK
from experiments.pages import fill, markdown_table
from experiments.pretrain import FOLDER, ship

FAMILIES = ("distracting_bus", "bus_map")
# Each learner's training seeds.
LEARNERS = {"DREAM": 2, "DPT": 1, "RL²": 1}
SETTINGS = {
    "DREAM": {},
    "DPT": {"model.kind": "dpt"},
    "RL²": {
        "finetune": {"signal": "rewards", "steps": 4000, "batch_size": 64, "budget": False}
    },
}


def trained(family: str, learner: str, seed: int) -> Path:
    work = WORK / family / f"{learner.lower().replace('²', '2')}_{seed}"
    settings = {"seed": seed, "workers": 1, "device": "cpu", **SETTINGS[learner]}
    recipe = commands.load_recipe(family, settings)
    if learner == "RL²":
        commands.finetune(recipe, work / "model")
    elif learner == "DPT":
        commands.generate(recipe, work / "data")
        commands.train(recipe, work / "data", work / "model")
    else:
        commands.train(recipe, None, work / "model")
    return work / "model"


def _cells(family: str, build: AgentFactory) -> list[str]:
    """The test return, and what the first episode did."""
    task_set, first = online_tasks(commands.load_recipe(family)), []

    def record(time: int, transition: Transition) -> None:
        if time == 0:
            first.append(np.zeros((3, len(transition.action))))
        if time < task_set.problem.spaces.period:
            before, after = (
                cell_of(transition.situation.observation),
                cell_of(transition.next_observation),
            )
            events = (
                np.ones(len(after)),
                (transition.action == RIDE) & (before != after),
                after == MAP,
            )
            first[-1] += np.array(events) * transition.situation.active

    scores = Scores.join(
        [task_set.score_block(build, block, record) for block in task_set.blocks]
    )
    steps, rides, readings = np.concatenate(first, axis=-1)
    cells = [
        with_error(estimate(scores.returns, scores.cluster)),
        f"{steps.mean():.1f}",
        f"{rides.mean():.1f}",
    ]
    return cells + [f"{(readings > 0).mean():.0%}"] * (family == "bus_map")


def compare(family: str) -> None:
    runs = [(learner, seed) for learner, seeds in LEARNERS.items() for seed in range(seeds)]
    jobs, rows = [partial(trained, family, *run) for run in runs], []
    for (learner, seed), folder in zip(
        runs, list(in_parallel(jobs, None, "Models")), strict=True
    ):
        seconds = read_record(folder).training["seconds"]
        rows.append(
            [
                f"{learner}, seed {seed}",
                *_cells(family, load_agent(folder)),
                f"{seconds:.0f} s",
            ]
        )
    recipe = commands.load_recipe(family)
    for name in recipe.eval.agents:
        rows.append([f"`{name}`", *_cells(family, recipe.agents[name].candidates[0].build), ""])
    header = [
        "Agent",
        "Test return",
        "Steps explored",
        "Rides",
        *["Read the map"] * (family == "bus_map"),
    ]
    fill(PAGE, family, markdown_table([*header, "Training"], rows))
    ship(trained(family, "DREAM", 0), FOLDER / family)
