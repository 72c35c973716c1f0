"""Where training gets its batches: from a dataset, or from a model's own runs.

Every draw depends only on the seed, the step and the network, so a run resumes exactly.
`Dataset`, `OwnRuns` and `Simulated` are for a user's method, which need not know the seed or
the batch size: the loop opens them with those.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from baselines.errors import InputError
from baselines.protocol import AgentFactory, Problem, Transition
from data_gen import collect
from data_gen.datasets.reading import Examples
from data_gen.labels.base import Columns, Labels
from data_gen.labels.optimal import OPTIMAL
from data_gen.seeding import stream
from data_gen.tasks.base import Family
from dpt.training.windows import Windows

# The validation loss of a user's method is of so many batches.
VALIDATION_BATCHES = 8

Played = TypeVar("Played")
# Makes a batch of some labelled histories.
Batcher = Callable[[Examples, np.random.Generator], Any]


class Source(Protocol):
    # Training can stop and continue at multiples of this many steps.
    resumes_every: int

    def draw(self, step: int) -> Sequence[Any]:
        """Return the step's batches: one for each kind of task."""

    def held_out(self) -> Iterable[Any]:
        """Return the batches for the validation loss, if there are any."""


class Rounds(ABC, Generic[Played]):
    """A model's own runs. Each round plays new tasks, and then learns from those runs."""

    def __init__(self, seed: int, purpose: str, round_steps: int) -> None:
        self.seed = seed
        self.purpose = purpose
        # Runs are not saved, so training can continue only between rounds.
        self.resumes_every = round_steps

    def draw(self, step: int) -> Sequence[Any]:
        rng = stream(self.seed, "train", self.purpose, step)
        if step % self.resumes_every == 0:
            self.played = self.play(rng)
        return self.batches(self.played, step, rng)

    def held_out(self) -> Iterable[Any]:
        return []

    @abstractmethod
    def play(self, rng: np.random.Generator) -> Played:
        """Play a round's training tasks with the model as it is now."""

    @abstractmethod
    def batches(self, played: Played, step: int, rng: np.random.Generator) -> Sequence[Any]:
        """Return one step's batches of the latest round."""


@dataclass(frozen=True)
class Dataset:
    """Each step learns from `batch(examples, rng)`, for some of the recipe's histories."""

    data: Windows
    batch: Batcher

    def __post_init__(self) -> None:
        if not isinstance(self.data, Windows):
            raise InputError(
                "dpt.Dataset needs the `data` that setup is given; set needs_dataset = True"
            )

    def open(self, seed: int, rows: int) -> Source:
        def training(step: int, rng: np.random.Generator) -> Any:
            return self.batch(_some(self.data.at(step), rows, rng), rng)

        def validation(rng: np.random.Generator) -> Any:
            return self.batch(_some(self.data.validation, rows, rng), rng)

        return _Independent(seed, training, validation)


@dataclass(frozen=True)
class OwnRuns:
    """Each step learns from `batch(examples, rng)`, for some of the agent's latest runs.

    Every `round_steps` steps, the agent plays so many new training `tasks`.
    """

    family: Family
    problem: Problem
    agent: AgentFactory
    batch: Batcher
    tasks: int = 512
    round_steps: int = 50

    def __post_init__(self) -> None:
        for name in ("tasks", "round_steps"):
            if not (isinstance(count := getattr(self, name), int) and count > 0):
                raise InputError(f"dpt.OwnRuns needs a positive whole {name}, not {count}")

    def open(self, seed: int, rows: int) -> Source:
        return _LabelledRounds(self, seed, rows)


@dataclass(frozen=True)
class Simulated:
    """Each step learns from `batch(rows, rng)`, which makes its own data."""

    batch: Callable[[int, np.random.Generator], Any]

    def open(self, seed: int, rows: int) -> Source:
        return _Independent(seed, lambda step, rng: self.batch(rows, rng), None)


@dataclass
class _Independent:
    """Batches that do not depend on the network."""

    seed: int
    training: Callable[[int, np.random.Generator], Any]
    validation: Callable[[np.random.Generator], Any] | None
    resumes_every: int = 1

    def draw(self, step: int) -> list[Any]:
        return [self.training(step, stream(self.seed, "train", "batch", step))]

    def held_out(self) -> list[Any]:
        if self.validation is None:
            return []
        rng = stream(self.seed, "validation", "batch")
        return [self.validation(rng) for _ in range(VALIDATION_BATCHES)]


class _LabelledRounds(Rounds[Examples]):
    def __init__(self, runs: OwnRuns, seed: int, rows: int) -> None:
        super().__init__(seed, "own runs", runs.round_steps)
        self.runs = runs
        self.rows = rows

    def play(self, rng: np.random.Generator) -> Examples:
        runs = self.runs
        player = collect.Collector("player", 1, runs.agent)
        labels = OPTIMAL if runs.family.has_labels else Labels(lambda run: _Unlabelled())
        histories = collect.Source(runs.family, runs.problem, (player,), labels)
        ((_, columns),) = histories.collect("train", runs.tasks, rng)
        return Examples.from_columns(columns)

    def batches(self, played: Examples, step: int, rng: np.random.Generator) -> list[Any]:
        return [self.runs.batch(_some(played, self.rows, rng), rng)]


class _Unlabelled:
    """For tasks whose best actions nobody knows."""

    def record(self, time: int, transition: Transition) -> None:
        pass

    def column(self) -> Columns:
        return {}


def _some(examples: Examples, rows: int, rng: np.random.Generator) -> Examples:
    return examples.take(rng.integers(len(examples.context_lengths), size=rows))
