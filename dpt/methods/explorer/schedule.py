"""The schedule that fills the explorer's minutes.

The schedule counts work and reads no clock, so a seed gives one result. A unit of work is a
step played, an entry of a transition table planned over, or a token read. The rules are:

1. A minute buys `WORK_PER_MINUTE` units.
2. The bonus is tuned on the baselines' validation tasks. If that would take more than half
   of the work, it is not tuned.
3. A quarter of the rest goes to playing, and three quarters to learning from the play.
4. The play is spread over five rounds or more, so that the explorer learns from how it has
   come to play. There are fewer only if they would be too small.
"""

import math
from typing import NamedTuple

from baselines.protocol import Problem, Spaces
from data_gen.seeding import stream
from data_gen.tasks.base import Family
from dpt.planning.settings import BATCH_TOKENS, ExplorerNetwork, Schedule

WORK_PER_MINUTE = 30_000_000
MOST_TUNING_SHARE = 0.5
PLAYING_SHARE = 0.25
# For the regret that is logged when training ends. It decides nothing.
LOGGING_SHARE = 0.01

# A run gives at least so many of a batch's tallies.
TALLIES_PER_RUN = 16
ROUNDS = 5
FEWEST_ROUND_STEPS = 100
FEWEST_ROUND_TASKS = 25
MOST_ROUND_TASKS = 2048
# The numbers that a round's tasks may hold, in their tables or in their histories.
ROUND_NUMBERS = 8_000_000

# The exemplars' tables hold at most so many numbers.
EXEMPLAR_NUMBERS = 1_000_000
FEWEST_EXEMPLARS = 32
MOST_EXEMPLARS = 2048


def schedule(
    minutes: float,
    network: ExplorerNetwork,
    family: Family,
    problem: Problem,
    tuning_tasks: int,
    tuning_seed: int,
) -> Schedule:
    """The last two arguments describe the validation tasks that the baselines tune on."""
    spaces = problem.spaces
    pairs = spaces.states * spaces.actions
    probe = family.sample_split("train", 4, stream(0, "probe"))
    has_tables = probe.tables() is not None
    # A pool's tasks would be recognised in training, and then never again.
    can_keep_tasks = has_tables and probe.cluster is None and not family.exchangeable_actions
    exemplars = _exemplars(spaces) if can_keep_tasks else 0
    batch_size = _clip(BATCH_TOKENS / pairs, 2, 256)
    costs = _costs(network, problem, has_tables, exemplars, batch_size)

    work = WORK_PER_MINUTE * minutes
    # Two candidates reach the last round of the tuner's race.
    tuning_work = 2 * tuning_tasks * costs.evaluated_run
    tunes_bonus = network.bonus_weight is None and tuning_work <= MOST_TUNING_SHARE * work
    if tunes_bonus:
        work -= tuning_work

    steps = math.ceil((1 - PLAYING_SHARE) * work / costs.update)
    affordable_runs = PLAYING_SHARE * work / costs.training_run
    runs = min(affordable_runs, steps * batch_size / TALLIES_PER_RUN)
    task_numbers = max(pairs * spaces.states, problem.steps)
    most_tasks = _clip(ROUND_NUMBERS / task_numbers, 2, MOST_ROUND_TASKS)
    rounds = max(_clip(runs / FEWEST_ROUND_TASKS, 1, ROUNDS), math.ceil(runs / most_tasks))
    rounds = _clip(steps / FEWEST_ROUND_STEPS, 1, rounds)
    logged_runs = LOGGING_SHARE * work / costs.evaluated_run
    return Schedule(
        minutes=minutes,
        episodes=problem.steps // spaces.period,
        exemplars=exemplars,
        tasks=_clip(runs / rounds, 8, most_tasks),
        # The loop takes one step more, to check the last weights. It needs no new round.
        round_steps=steps // rounds + 1,
        tuning_tasks=tuning_tasks,
        tuning_seed=tuning_seed,
        tunes_bonus=tunes_bonus,
        steps=steps,
        batch_size=batch_size,
        validate_every=steps,
        validation_tasks=_clip(logged_runs, 2, min(most_tasks, 200)),
    )


class Costs(NamedTuple):
    """In units of work."""

    update: float
    training_run: float
    evaluated_run: float


def _costs(
    network: ExplorerNetwork,
    problem: Problem,
    has_tables: bool,
    exemplars: int,
    batch_size: int,
) -> Costs:
    states = problem.spaces.states
    pairs = states * problem.spaces.actions
    # A token also predicts a row of moves, and attends to the exemplars.
    token = max(network.relative_size, 1) + states / 100 + exemplars / (2 * MOST_EXEMPLARS)
    reading = pairs * token
    # Without tables, tasks step one by one instead of as a batch.
    step = 1 if has_tables else 20
    training_run = problem.steps * step + pairs * states
    # In training, a run seldom asks the network. In evaluation, it asks about 100 times.
    evaluated_run = training_run + min(problem.steps, 100) * reading
    # Learning from a tally costs three readings, and the optimiser about one batch's reading.
    update = 3 * batch_size * reading + BATCH_TOKENS
    # After long runs, counting the batch's steps into tallies takes longer still.
    update = max(update, batch_size * problem.steps / 100)
    return Costs(update, training_run, evaluated_run)


def _exemplars(spaces: Spaces) -> int:
    numbers_each = spaces.states * spaces.actions * (spaces.states + 4)
    count = min(EXEMPLAR_NUMBERS // numbers_each, MOST_EXEMPLARS)
    return count if count >= FEWEST_EXEMPLARS else 0


def _clip(count: float, fewest: int, most: int) -> int:
    """Round down. The upper bound wins if the two conflict."""
    return min(max(int(count), fewest), most)
