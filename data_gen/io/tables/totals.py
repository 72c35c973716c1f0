"""Rows that hold an arm's totals: trials and successes, or a count, a mean and a deviation."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from baselines.errors import InputError
from data_gen.io.tables.table import Table

ARM = {"arm": ["arm", "action"]}
TRIALS = {"trials": ["trials", "count"]}
SUCCESSES = {"successes": ["successes"]}
OUTCOMES = SUCCESSES | {"mean": ["mean"], "sd": ["sd", "std", "standard_deviation"]}
NAMING = "name yours as in --task.columns.successes=clicks"

PerRow = Float[np.ndarray, " row"]


class Rows(NamedTuple):
    trials: PerRow
    sums: PerRow
    # Of one outcome, or None if each is 0 or 1.
    variances: PerRow | None


def read_totals(table: Table) -> Rows:
    if "successes" not in table.columns and not {"mean", "sd"} <= table.columns.keys():
        raise InputError(
            f"{table.path} has no column named successes, nor mean and sd; {NAMING}"
        )
    trials = table.numbers("trials", whole=True)
    table.require(trials >= 0, "trials", "is negative")
    if "successes" in table.columns:
        is_count = np.array(["%" not in cell for cell in table.columns["successes"]], bool)
        table.require(is_count, "successes", "is a rate; give the number of successes")
        successes = table.numbers("successes", whole=True)
        possible = (successes >= 0) & (successes <= trials)
        table.require(possible, "successes", "is not between 0 and the trials")
        return Rows(trials, successes, None)
    # An untried arm has no mean, and one outcome has no deviation.
    for column, fewest in (("mean", 1), ("sd", 2)):
        cells = zip(table.columns[column], trials, strict=True)
        table.columns[column] = [cell if count >= fewest else "0" for cell, count in cells]
    deviations = table.numbers("sd")
    table.require(deviations >= 0, "sd", "is negative")
    return Rows(trials, trials * table.numbers("mean"), deviations**2)
