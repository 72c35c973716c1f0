"""Rebuild the shipped explorers for batches: `python -m experiments.ab_test [NAME ...]`.

They meet only tests that are simulated from the broad prior.
"""

import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np

from baselines.batched.beliefs import BROAD, PerArm, PerTask
from baselines.batched.rules import FINEST
from dpt.config.batching import Batching, BatchSchedule
from dpt.methods.ab_explorer.network import RECORD, WEIGHTS
from dpt.methods.ab_explorer.training import train_batch_explorer
from dpt.model.finding import AB_TESTS
from experiments.pages import ROOT, chosen_parts

WORK = Path("runs/ab_test")
STEPS = {"reward": 2400, "best": 1000}


def draw(size: int, rng: np.random.Generator) -> tuple[PerArm, PerTask, int]:
    """Evenly split, an arm would show its rarer outcome from 0.3 to 300,000 times."""
    arms = round(2 * 25 ** rng.random() ** 1.5)
    rates = BROAD[True].sample(arms, size // arms + 1, rng).clip(1e-4, 1 - 1e-4)
    level = rates.mean(axis=0)
    events = 10 ** rng.triangular(-0.5, 1.5, 5.5, len(level))
    return rates, arms * events / (level * (1 - level)), round(FINEST ** rng.random())


if __name__ == "__main__":
    for name in chosen_parts(__doc__, list(AB_TESTS.values())):
        aim = next(aim for aim, each in AB_TESTS.items() if each == name)
        schedule = BatchSchedule(steps=STEPS[aim])
        task = {"family": "ab_test", **asdict(Batching(batches=10, aim=aim))}
        recipe = {"seed": 0, "task": task, "explorer": asdict(schedule)}
        (work := WORK / name).mkdir(parents=True, exist_ok=True)
        train_batch_explorer(BROAD[True], draw, schedule, recipe, work)
        (home := ROOT / "experiments" / "checkpoints" / name).mkdir(exist_ok=True)
        for file in (RECORD, WEIGHTS):
            shutil.copy(work / file, home)
