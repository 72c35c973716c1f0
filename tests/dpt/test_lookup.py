"""Shuffles of one table are no unseen tasks."""

from dataclasses import replace

import numpy as np
import pytest

from baselines.options import options
from data_gen.own.lookup import REMARK
from data_gen.tasks.base import Family
from dpt import commands
from dpt.commands import load_recipe
from dpt.commands.unseen import memory_of_rows
from dpt.model.folder import read_record
from tests.helpers import ROOT, tiny

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(200, 4))
LABELS = RNG.integers(3, size=200)
SERIES = RNG.random((200, 3))
SHIPPED = read_record(ROOT / "experiments/checkpoints/frozen_lake")


def shuffles(count, rng, permute=False, wrong=0.0, first=0, pulls=20):
    rows = first + rng.random((count, 100)).argsort(axis=1)[:, :pulls]
    labels = (LABELS[rows] + (rng.random(rows.shape) < wrong)) % 3
    if permute:
        labels = np.take_along_axis(rng.random((count, 3)).argsort(axis=1), labels, axis=1)
    return {"contexts": POINTS[rows], "means": np.eye(3)[labels]}


def catalogue(count, rng):
    items = rng.integers(200, size=(count, 5))
    return {"arm_features": POINTS[items], "means": SERIES[items, 0]}


def windows(count, rng):
    return {"means": SERIES[rng.integers(100, size=(count, 1)) + np.arange(50)], "drifts": True}


def switches(count, rng):
    is_switched = np.arange(50) > rng.integers(50, size=(count, 1))
    means = np.where(is_switched[..., None], [0.9, 0.1], [0.1, 0.9])
    return {"means": means + 0.01 * rng.integers(3, size=(count, 1, 1)), "drifts": True}


def fresh_rewards(count, rng):
    """The same contexts in every task, and weights that are near the same."""
    weights = POINTS[:4, :3] + 0.1 * rng.normal(size=(count, 4, 3))
    return {"contexts": POINTS[:20], "means": 1 / (1 + np.exp(-POINTS[:20] @ weights))}


def listed_tables(count, rng):
    """Twenty whole tasks, which are split apart."""
    rows = 10 * rng.integers(20, size=(count, 1)) + np.arange(10)
    return {"contexts": POINTS[rows], "means": SERIES[rows]}


@options
class Shuffles(Family):
    permute: bool = False

    def problem(self, episodes=None):
        return recipe("shuffles").task.problem(episodes)

    def sample(self, count, rng):
        return recipe("shuffles", permute=self.permute).task.sample(count, rng)


def recipe(name, **arguments):
    prefix = "task." if name[0].isupper() else "task.arguments."
    return load_recipe(f"{__name__}:{name}", {prefix + k: v for k, v in arguments.items()})


def memory(trained, tested):
    return memory_of_rows(replace(SHIPPED, recipe=trained.settings()), tested.task)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("shuffles", {}, "memorised"),
        ("shuffles", {"wrong": 0.15}, "may have memorised"),
        ("Shuffles", {}, "memorised"),
        ("catalogue", {}, "memorised"),
        ("windows", {}, "memorised"),
        ("shuffles", {"permute": True}, ""),
        ("Shuffles", {"permute": True}, ""),
        ("switches", {}, ""),
        ("fresh_rewards", {}, ""),
        ("listed_tables", {}, ""),
    ],
)
def test_only_rows_that_return_with_their_rewards_are_memorised(name, arguments, expected):
    both = recipe(name, **arguments)
    assert memory(both, both) == expected
    assert (REMARK in both.task.facts().get("remark", "")) == bool(expected)


def test_a_checkpoint_has_memorised_only_the_rows_that_it_trained_on():
    trained = recipe("shuffles")
    assert memory(trained, recipe("shuffles", pulls=30)) == "memorised"
    assert memory(trained, recipe("shuffles", first=100)) == ""


@pytest.mark.slow
def test_the_table_calls_the_model_memorised(tmp_path):
    summary = commands.run(tiny(f"{__name__}:shuffles", {"eval.agents": "random"}), tmp_path)
    assert summary["agents"]["dpt"]["prior"] == f"memorised {__name__}:shuffles"
