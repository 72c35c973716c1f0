"""How long each run of a batch takes to first do something. Finished work is kept."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from baselines.protocol import AgentFactory, Transition
from data_gen.io.storage import write_atomically
from dpt.evaluation.scoring import TaskSet

PAGE = "experiments/deep/README.md"
RECIPES = Path(__file__).parent / "recipes"
RESULTS = Path(__file__).parent / "results"
WORK = Path("runs/deep")
SEEDS = 5
# For each run, or None if it never happened.
Waits = list[int | None]


class _AllDone(Exception):
    pass


def steps_until(
    task_set: TaskSet, build: AgentFactory, done: Callable[[int, Transition], np.ndarray]
) -> Waits:
    steps, taken = np.zeros((2, task_set.tasks), int)

    def record(time: int, transition: Transition) -> None:
        taken[:] += transition.situation.active
        newly = done(time, transition) & (steps == 0)
        steps[newly] = taken[newly]
        if steps.all():
            raise _AllDone

    with suppress(_AllDone):
        task_set.score_block(build, 0, record)
    return [int(n) or None for n in steps]


def kept(name: str, measure: Callable[[], Waits]) -> Waits:
    path = WORK / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps(measure()).encode())
    return json.loads(path.read_text())


def median(waits: Waits) -> float:
    return float(np.median([wait or math.inf for wait in waits]))


def listed(waits: Waits) -> str:
    return ", ".join(str(n or "–") for n in sorted(waits, key=lambda n: n or math.inf))
