"""A recipe's `explorer`: its settings, and the schedule that fills its minutes.

The schedule rests on estimated costs and not on a clock, so a seed gives one result.
"""

import math
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from baselines.options import options
from baselines.protocol import Problem
from data_gen.seeding import stream
from data_gen.tasks.base import Family
from dpt.config.checking import as_section, construct
from dpt.config.planning_networks import ExplorerNetwork, GeneralistNetwork
from dpt.config.settings import TrainSettings

# In microseconds of one core: a step of the optimiser, a step of a batch of tasks, and a step
# of one task without tables.
UPDATE, TICK, LIVE_STEP = 4000, 100, 30
# A step of the generalist's training, with its share of the play, and a task of its fitting.
GENERAL_STEP, GENERAL_TASK = 45_000, 140_000
# The share of its time that the fitting takes.
FITTING = 0.36
# The share of the time that tuning may take. Of the rest, playing takes at most a third.
TUNING = 0.25
# A batch has about so many tokens, and a run gives about so many contexts.
BATCH_TOKENS, CONTEXTS = 2000, 16
# The numbers that a batch of tasks may hold, in its tables and in its histories.
NUMBERS = 8_000_000
# The exemplars' tables hold at most so many numbers.
EXEMPLAR_NUMBERS, FEWEST_EXEMPLARS = 1_000_000, 32
# Tuning plays so many candidates, and needs so many tasks to tell them apart.
CANDIDATES, FEWEST_TUNING_TASKS = 3.5, 50


@options
class ExplorerSettings:
    # On one core of a recent processor.
    minutes: Annotated[float, Field(gt=0, le=10_000)] = 1.0
    width: PositiveInt = 32
    layers: PositiveInt = 2
    # Train a generalist, on `mixed_mdp` in many shapes.
    general: bool = False

    def __post_init__(self) -> None:
        _ = self.network

    @property
    def network(self) -> ExplorerNetwork:
        cls = GeneralistNetwork if self.general else ExplorerNetwork
        return cls(width=self.width, layers=self.layers)

    def schedule(self, family: Family, problem: Problem) -> "Schedule":
        if self.general:
            return self._general_schedule(problem)
        probe = family.sample_split("train", 4, stream(0, "probe"))
        tables = probe.tables()
        spaces, budget = problem.spaces, 60e6 * self.minutes
        pairs, reading = spaces.states * spaces.actions, self.network.microseconds(spaces)
        # A pool's tasks would be recognised in training, and then never again.
        recalls = tables and probe.cluster is None and not family.exchangeable_actions
        exemplars = (
            min(EXEMPLAR_NUMBERS // (pairs * (spaces.states + 4)), 2048) if recalls else 0
        )
        exemplars *= exemplars >= FEWEST_EXEMPLARS
        reading += 3e-5 * exemplars * pairs * (spaces.states + 4)
        successors = tables.transitions.any(axis=0).sum() / pairs if tables else spaces.states
        backups = min(spaces.horizon or 50, 100) * (0.003 + 0.0004 * successors)
        planning = pairs * (backups + 0.002 * spaces.states)
        changes = min(problem.steps, 10 * math.log(problem.steps + 1) + min(1.5 * pairs, 150))
        step = 0.6 + 0.15 * spaces.actions + 0.003 * pairs + LIVE_STEP * (tables is None)
        stepping = problem.steps * step
        # One run in training, which seldom asks the network, and one as it is evaluated.
        training_run = stepping + 8 * reading + changes * planning
        run = stepping + min(changes * reading, self.network.allowance) + changes * planning
        most = max(NUMBERS // max(pairs * spaces.states, problem.steps), 2)

        ticks = problem.steps * TICK
        tuning_tasks = min(int((TUNING * budget / CANDIDATES - 2 * ticks) / run), 20_000)
        tuning_tasks *= tuning_tasks >= FEWEST_TUNING_TASKS
        budget *= 1 - TUNING * bool(tuning_tasks)

        batch_size = min(max(BATCH_TOKENS // pairs, 2), 256)
        update = UPDATE + 3.2 * batch_size * reading
        # Five rounds or more, so that it learns from how it has come to play.
        affordable = (budget / 15 - ticks) / training_run
        tasks = int(min(max(affordable, 8), most, 2048))
        play = ticks + tasks * training_run
        round_steps = math.ceil(max(tasks * CONTEXTS / batch_size, 2 * play / update))
        steps = math.ceil(budget / (update + play / round_steps))
        return Schedule(
            minutes=self.minutes,
            episodes=problem.steps // spaces.period,
            exemplars=exemplars,
            tasks=tasks,
            round_steps=round_steps,
            tuning_tasks=tuning_tasks,
            steps=steps,
            batch_size=batch_size,
            validate_every=steps,
            validation_tasks=int(min(max(0.02 * budget / run, 2), most, 200)),
        )

    def _general_schedule(self, problem: Problem) -> "Schedule":
        """Its batches differ in shape, so their size is in tokens."""
        budget = 60e6 * self.minutes
        steps = math.ceil((1 - FITTING) * budget / GENERAL_STEP)
        return Schedule(
            minutes=self.minutes,
            episodes=problem.steps // problem.spaces.period,
            exemplars=0,
            tasks=24,
            round_steps=360,
            tuning_tasks=int(FITTING * budget / GENERAL_TASK),
            steps=steps,
            batch_size=BATCH_TOKENS,
            muon_rate=0.01,
            adam_rate=0.005,
            validate_every=steps,
            validation_tasks=50,
        )


@options
class Schedule(TrainSettings):
    minutes: float
    # The length of its runs; in steps, without resets.
    episodes: int
    # The training tasks that the network keeps.
    exemplars: int
    # A round plays so many tasks, and then takes so many steps.
    tasks: int
    round_steps: int
    # With none, the bonus keeps its usual weight.
    tuning_tasks: int


def read_explorer(value: Any) -> ExplorerSettings | None:
    """The section is true, false or its settings."""
    if isinstance(value, str | bool):
        is_on = construct(_Switch, {"explorer": value}, "").explorer
        return ExplorerSettings() if is_on else None
    return construct(ExplorerSettings, as_section(value, "explorer"), "explorer")


@options
class _Switch:
    explorer: bool


def extended(planned: int, taken: int) -> int:
    """A run that outlasts its plan is expected to go on for as long again."""
    return planned << (taken // planned).bit_length()
