"""The user's own labels, as a target for every step and action.

They are a function `f(tasks, situation)`. To have a memory, they are a class that is built as
`cls(problem, tasks, rng)`, with `label(situation)` and `observe(transition)`.
"""

from functools import partial
from typing import Any

import numpy as np

from baselines.errors import InputError
from baselines.protocol import Transition
from data_gen.io.own_code import blaming, require_methods, resolve
from data_gen.labels.base import Columns, Labels, Plan, Run


def own_labels(path: str) -> Labels:
    return Labels(partial(_Checked, path), partial(_check, path))


def _check(path: str, plan: Plan) -> None:
    found = resolve(path)
    if isinstance(found, type):
        require_methods(found, path, "label", "observe")


class _Checked:
    def __init__(self, path: str, run: Run) -> None:
        self.path = path
        self.run = run
        found: Any = resolve(path)
        self.label = partial(found, run.tasks)
        self.observe = lambda transition: None
        if isinstance(found, type):
            with blaming(path):
                labeller: Any = found(run.problem, run.tasks, run.rng)
                self.label = labeller.label
                self.observe = labeller.observe

    def record(self, time: int, transition: Transition) -> None:
        active = transition.situation.active
        with blaming(self.path):
            targets = np.array(self.label(transition.situation), np.float32)
            self.observe(transition)
        shape = (len(active), self.run.problem.spaces.actions)
        if targets.shape != shape:
            raise InputError(
                f"{self.path} must return a target per task and action, in shape {shape}, "
                f"and gave {targets.shape}"
            )
        # An idle task's row may hold anything.
        targets[~active] = 0
        wrong = targets[~np.isfinite(targets).all(axis=1)]
        if len(wrong):
            raise InputError(f"{self.path} gave the targets {wrong[0]}, which must be finite")
        self.run.by_step["step_targets"].append(targets)

    def column(self) -> Columns:
        return {}
