"""The largest sizes that a recipe may ask for. Beyond them lies a slip of the finger.

They are checked before anything is built. The rest is then fitted to the memory.
"""

from fnmatch import fnmatchcase
from typing import Any, TypeVar

from baselines.errors import InputError
from baselines.protocol import Problem

T = TypeVar("T")

# The first pattern that matches a setting decides.
LIMITS = {
    "workers": 4096,
    "task.arms": 100_000,
    "task.states": 5000,
    "task.actions": 10_000,
    "task.cells": 5000,
    "task.dimension": 1000,
    "task.size": 64,
    "task.chains": 200,
    "task.actors": 100_000,
    "task.horizon": 1_000_000,
    "agents.*.draws": 100_000,
    "agents.*.fourier": 10_000,
    "agents.*.bits": 10_000,
    "agents.*.replay": 100_000_000,
    "agents.*.members": 1000,
    "agents.*.depth": 256,
    "agents.*.frames": 256,
    "agents.*.levels": 256,
    "data.tasks": 1_000_000_000,
    "eval.steps": 100_000_000,
    "learn.steps": 10_000_000_000,
    "*.steps": 100_000_000,
    "*.episodes": 10_000_000,
    "offline.sizes": 10_000_000,
    "*tasks": 10_000_000,
    "*.batch_size": 1_000_000,
    "*.contexts": 10_000,
    "data.stride": 10_000,
    "finetune.round_cases": 10_000,
    "explorer.width": 256,
    "explorer.layers": 16,
    "*.width": 8192,
    "dream.latent": 8192,
    "*layers": 256,
}
# Sizes that multiply: a run's steps, and one task's table of transitions or arms' features.
RUN_STEPS = 500_000_000
TABLE_ENTRIES = 250_000_000
# The combinations of the lists in `finetune.mix`.
MIX_CASES = 10_000
# For training an explorer, which predicts a whole table of transitions at every reading.
EXPLORER_ACTIONS = 500
EXPLORER_TABLE_ENTRIES = 2_000_000
# It plays a few whole runs, however short its time is.
EXPLORER_STEPS_PER_MINUTE = 100_000
# Here the horizon decides the number of states.
HORIZONS = {"deep_sea": 140, "parallel_chains": 1000}


def within_limits(options: T, section: str) -> T:
    """Return one section's options, such as those of `train`, unless a size is absurd."""
    for name, value in vars(options).items():
        key = f"{section}.{name}".lstrip(".")
        limit = next((most for p, most in LIMITS.items() if fnmatchcase(key, p)), None)
        for size in value if isinstance(value, tuple) else (value,):
            if limit and isinstance(size, int):
                _require(key, size, limit)
    return options


def check_task(family: str, task: Any) -> None:
    """Refuse a task whose options, each within its limit, multiply to too large a table."""
    if family in HORIZONS:
        _require("task.horizon", task.horizon, HORIZONS[family])
    sizes = vars(task)
    if "chains" in sizes:
        table = (task.chains * task.horizon) ** 2 * task.chains
        _require("task.chains³ × task.horizon²", table, TABLE_ENTRIES)
    if {"states", "actions"} <= sizes.keys():
        _require("task.states² × task.actions", task.states**2 * task.actions, TABLE_ENTRIES)
    if {"arms", "dimension"} <= sizes.keys():
        _require("task.arms × task.dimension²", task.arms * task.dimension**2, TABLE_ENTRIES)


def check_length(problem: Problem, key: str) -> None:
    _require(f"{key} × the steps of an episode", problem.steps, RUN_STEPS)


def check_explorer_size(problem: Problem, minutes: float) -> None:
    states, actions = problem.spaces.states, problem.spaces.actions
    _require("for an explorer, the number of actions", actions, EXPLORER_ACTIONS)
    _require("for an explorer, states² × actions", states**2 * actions, EXPLORER_TABLE_ENTRIES)
    most_steps = int(EXPLORER_STEPS_PER_MINUTE * max(minutes, 1))
    _require(f"with explorer.minutes={minutes:g}, a run's steps", problem.steps, most_steps)


def _require(key: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{key} cannot be {size:,}: the limit is {limit:,}")
