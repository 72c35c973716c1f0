"""Reading a test's results from a table: a row for each period and arm, or for each pull."""

import re
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from baselines.errors import InputError
from data_gen.io.tables import Columns, Table, Tabular, read_table
from data_gen.io.tables.dates import read_dates, read_periods
from data_gen.io.tables.headings import Aliased
from data_gen.io.tables.totals import (
    ARM,
    NAMING,
    OUTCOMES,
    PERIOD,
    TRIALS,
    arm_rows,
    read_totals,
)
from dpt.policy.logs import TASK, refuse_moves, require_one_task

PerRow = Float[np.ndarray, " row"]

# The columns that together say when a row's pulls came.
TIMES = ("week", "date", "batch")
SEGMENTS = [["device", "device_category"], ["platform"], ["country"], ["region"], ["channel"]]
OPTIONAL = {**TRIALS, **OUTCOMES, **TASK, **PERIOD, "segment": Aliased(["segment"], *SEGMENTS)}
OPTIONAL |= {name: Aliased([name]) for name in ("week", "batch", "reward", "next_state")}
# Counts that never fall could be running totals if they grow by this factor, or so many times.
TELLING_GROWTH = 1.25
TELLING_RISES = 8


class Results(NamedTuple):
    """A table's rows. If they may be running totals, they are in order of time."""

    path: str
    # In the table's order.
    names: list[str]
    arms: Int[np.ndarray, " row"]
    # Either is empty if the table has no such column.
    times: list[str]
    segments: list[str]
    trials: PerRow
    sums: PerRow
    # Of the outcomes' distances from their row's mean.
    squares: PerRow
    is_binary: bool
    # How many outcomes are known to be negative.
    losses: int
    notes: tuple[str, ...]


def read_results(source: Tabular, columns: Columns | None, cumulative: bool | None) -> Results:
    """`cumulative` says whether rows are running totals. If None, they must not seem so."""
    table = arm_rows(read_table(source, ARM, OPTIONAL, columns))
    require_one_task(table)
    refuse_moves(table, "give its --model")
    index: dict[str, int] = {}
    arms = np.array([index.setdefault(name, len(index)) for name in table.names("arm")], int)
    periods = [read_periods(table, name) for name in TIMES if name in table.columns]
    times = [" ".join(parts) for parts in zip(*periods, strict=True)] or [""] * len(table)
    segments = table.names("segment") if "segment" in table.columns else [""] * len(table)
    labels = str(table.path), [*index], arms, times, segments

    if "trials" not in table.columns:
        if "reward" not in table.columns:
            cause = "has no column named trials (for totals), nor reward (for a row per pull)"
            raise InputError(f"{table.path} {cause}; {NAMING}")
        if cumulative:
            raise InputError(f"{table.path} has a row per pull, so it cannot be cumulative")
        rewards = table.numbers("reward")
        is_binary = bool(np.isin(rewards, (0, 1)).all())
        losses = int((rewards < 0).sum())
        ones = np.ones(len(table))
        return Results(*labels, ones, rewards, 0 * ones, is_binary, losses, table.left_out)

    if not any(times) and not any(segments):
        remedy = "name the column that tells them apart, as in --task.columns.date=NAME"
        table.require(arms == np.arange(len(arms)), "arm", f"already has a row; {remedy}")
    trials, sums, variances = read_totals(table, may_be_late=any(times))
    if variances is None:
        squares = (sums - sums**2 / np.maximum(trials, 1)).clip(0)
    else:
        squares = variances * (trials - 1).clip(0)
    results = Results(*labels, trials, sums, squares, variances is None, 0, table.left_out)
    if cumulative is False or not any(times):
        return results

    ranks = _ranks_in_time(table, times)
    if cumulative is None and _could_be_running(results, ranks):
        raise InputError(
            f"the rows of {table.path} could be running totals, since no arm's counts ever "
            "fall. Does each row include the earlier ones? Answer with --cumulative yes or "
            "--cumulative no (in Python, cumulative=True or False)"
        )
    order = np.argsort(ranks, kind="stable")
    return results._replace(
        arms=arms[order],
        times=[times[row] for row in order],
        segments=[segments[row] for row in order],
        trials=trials[order],
        sums=sums[order],
        squares=squares[order],
    )


def _ranks_in_time(table: Table, times: list[str]) -> Int[np.ndarray, " row"]:
    """Labels that are no dates, such as Fri, are taken to come in the table's order."""
    try:
        ranks = [read_dates(table, name) for name in TIMES if name in table.columns]
    except InputError:
        distinct = list(dict.fromkeys(times))
        if all(re.fullmatch(r"\d{4}-\d\d-\d\d", time) for time in distinct):
            distinct.sort()
        places = {time: place for place, time in enumerate(distinct)}
        return np.array([places[time] for time in times])
    return np.unique(ranks, axis=1, return_inverse=True)[1].ravel()


def _could_be_running(results: Results, ranks: Int[np.ndarray, " row"]) -> bool:
    """Whether the counts grow over time, and every rise could be one period's results."""
    segments = np.unique(results.segments, return_inverse=True)[1]
    series = segments * len(results.names) + results.arms
    order = np.lexsort((ranks, series))
    follows = np.diff(series[order]) == 0
    before = order[:-1][follows]
    after = order[1:][follows]
    trials = results.trials
    sums = results.sums
    squares = results.squares
    new_trials = trials[after] - trials[before]
    if (ranks[after] == ranks[before]).any() or (new_trials < 0).any():
        return False

    new_sums = sums[after] - sums[before]
    if results.is_binary:
        expected = new_trials * (sums[after] + 1) / (trials[after] + 2)
        # An arm with no new trials may still get late results.
        most = np.where(new_trials > 0, 2 * expected + 4 * np.sqrt(expected) + 1, np.inf)
        is_possible = (new_sums >= 0) & (new_sums <= most)
    else:
        # A rounded deviation may seem to lose a little.
        is_possible = squares[after] >= 0.98 * squares[before]
    if not is_possible.all():
        return False

    is_first = ~np.isin(before, after)
    first = trials[before[is_first]].sum()
    has_grown = first + new_trials.sum() > TELLING_GROWTH * first
    return bool(has_grown or (new_trials > 0).sum() >= TELLING_RISES)
