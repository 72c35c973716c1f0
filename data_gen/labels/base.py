"""The one protocol of labels: watch a rollout, and give columns to go beside its history."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Int, Shaped

from baselines.errors import InputError
from baselines.protocol import Agent, Problem, Transition
from data_gen.history import History
from data_gen.tasks.base import Family, Tasks

Columns = dict[str, Shaped[np.ndarray, "task ..."]]


class Plan(NamedTuple):
    """How histories will be collected."""

    family: Family
    problem: Problem
    stride: int
    # The first collector that sees the task or moves about in it, if any does.
    demonstrator: str | None


class Run(NamedTuple):
    """A rollout that is about to start."""

    family: Family
    problem: Problem
    tasks: Tasks
    agent: Agent
    # It fills as the run goes on.
    history: History
    context_lengths: Int[np.ndarray, "task context"]
    rng: np.random.Generator
    # Appending one value per task at every step makes a column.
    by_step: dict[str, list[np.ndarray]]


class Labeller(Protocol):
    def record(self, time: int, transition: Transition) -> None: ...

    def column(self) -> Columns:
        """Return what it did not append to the run's `by_step`, once that has ended."""


@dataclass(frozen=True)
class Labels:
    start: Callable[[Run], Labeller]
    # Raises `InputError` if such histories cannot be labelled.
    check: Callable[[Plan], None] = lambda plan: None
    # The collector is told that its run is longer by so many episodes.
    extra_episodes: int = 0


def require_learners(plan: Plan, labels: str, cause: str) -> None:
    """Refuse these labels for this cause, if there is one, or for a demonstrator."""
    if plan.demonstrator and not cause:
        cause = f"{plan.demonstrator} is not a learner that sees only its own history"
    if cause:
        raise InputError(f"data.labels={labels} does not fit: {cause}; use data.labels=optimal")
