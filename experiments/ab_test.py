"""Rebuild the shipped explorers for batches: `python -m experiments.ab_test [NAME ...]`.

They meet only tests that are simulated from the broad prior.
"""

import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from baselines.batched.beliefs import BROAD
from baselines.batched.rules import FINEST
from baselines.protocol import Spaces
from dpt.config.batching import Batching
from dpt.config.settings import TrainSettings
from dpt.methods.ab_explorer.method import NAME, ABExplorer
from dpt.methods.ab_explorer.settings import ARMS_PER_STEP, ArmNetwork
from dpt.methods.ab_explorer.tasks import Tests
from dpt.methods.ab_explorer.training import Simulator, setup_on
from dpt.model.finding import AB_TESTS
from dpt.model.folder import FILES, RECORD
from dpt.training.monitor import Monitor
from dpt.training.trainer import train
from experiments.pages import ROOT, chosen_parts

WORK = Path("runs/ab_test")
STEPS = {"reward": 2400, "best": 1000}


def draw(size: int, rng: np.random.Generator) -> Tests:
    """Evenly split, an arm would show its rarer outcome from 0.3 to 300,000 times."""
    arms = round(2 * 25 ** rng.random() ** 1.5)
    rates = BROAD[True].sample(arms, size // arms + 1, rng).clip(1e-4, 1 - 1e-4)
    level = rates.mean(axis=0)
    events = 10 ** rng.triangular(-0.5, 1.5, 5.5, len(level))
    return Tests(rates, arms * events / (level * (1 - level)), round(FINEST ** rng.random()))


def build(aim: str, out: Path) -> None:
    network = ArmNetwork()
    schedule = TrainSettings(steps=STEPS[aim], batch_size=ARMS_PER_STEP)
    recipe = {
        "seed": 0,
        "task": {"family": "ab_test", **asdict(Batching(batches=10, aim=aim))},
        "model": ABExplorer(network).settings(),
        NAME: asdict(schedule),
    }
    simulator = Simulator(draw, schedule.batch_size, seed=0)
    setup = setup_on(simulator, network, Spaces((1,), 2, horizon=1), BROAD[True], aim)
    out.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        monitor = Monitor(out, NAME, schedule, None, None, torch.device("cpu"), recipe)
        train(setup, schedule, monitor)


if __name__ == "__main__":
    aims = {name: aim for aim, name in AB_TESTS.items()}
    for name in chosen_parts(__doc__, list(aims)):
        build(aims[name], WORK / name)
        (home := ROOT / "experiments" / "checkpoints" / name).mkdir(exist_ok=True)
        for file in (RECORD, *FILES, "README.md"):
            shutil.copy(WORK / name / file, home)
