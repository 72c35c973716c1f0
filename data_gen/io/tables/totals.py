"""Rows that hold an arm's totals: trials and successes, or a count, a mean and a deviation."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from baselines.errors import InputError
from data_gen.io.tables.headings import Aliased
from data_gen.io.tables.summaries import arm_rows as arm_rows
from data_gen.io.tables.table import Table
from data_gen.io.text import printable

# What analytics and testing tools call each column in their exports.
ARM_ALIASES = ["variant", "variation", "variant_name", "variation_name", "variant_id"]
ARM_ALIASES += ["variation_id", "treatment", "version", "group", "test_group", "bucket"]
ARM_ALIASES += ["experiment_group", "campaign", "campaign_name", "creative", "ad", "headline"]
TRIAL_ALIASES = ["visitors", "unique_visitors", "users", "total_users", "impressions", "views"]
TRIAL_ALIASES += ["pageviews", "sessions", "visits", "exposures", "participants", "recipients"]
TRIAL_ALIASES += ["sent", "samples", "sample_size", "n"]
SUCCESS_ALIASES = ["conversions", "unique_conversions", "converters", "converted", "clicks"]
SUCCESS_ALIASES += ["orders", "purchases", "transactions", "signups", "opens", "installs"]

ARM = {"arm": Aliased(["arm", "action"], ARM_ALIASES)}
TRIALS = {"trials": Aliased(["trials", "count"], TRIAL_ALIASES, unless="reward")}
SUCCESSES = {"successes": Aliased(["successes"], SUCCESS_ALIASES, unless="reward")}
OUTCOMES: dict[str, list[str]] = {
    **SUCCESSES,
    "mean": Aliased(["mean"], ["average", "avg"], unless="reward"),
    "sd": Aliased(["sd", "std", "standard_deviation"], ["stdev", "std_dev"], unless="reward"),
    "variance": Aliased(["variance"], ["var"], unless="reward"),
}
# Arms are compared only within one date and one segment. The finest unit of time is the date.
PERIOD = {
    "date": Aliased(
        ["date"],
        ["timestamp", "datetime"],
        ["day"],
        ["batch"],
        ["week"],
        ["month"],
        ["period"],
    ),
    "segment": Aliased(["segment"]),
}
NAMING = "name yours as in --task.columns.successes=clicks"

PerRow = Float[np.ndarray, " row"]


class Rows(NamedTuple):
    trials: PerRow
    sums: PerRow
    # Of one outcome, or None if each is 0 or 1.
    variances: PerRow | None


def read_totals(table: Table) -> Rows:
    """Read successes, or means with their spread, whichever the table or its user gives."""
    has_spread = bool(table.columns.keys() & {"sd", "variance"})
    has_means = "mean" in table.columns and has_spread
    names_means = bool(table.named & {"mean", "sd", "variance"})
    names_successes = "successes" in table.named
    if names_means and names_successes:
        raise InputError("task.columns names both successes and a mean or its spread; name one")
    if names_means and not has_means:
        cause = f"{table.path} needs both a mean and an sd (or a variance)"
        raise InputError(f"{cause}; name yours as in --task.columns.sd=NAME")
    if not has_means and "successes" not in table.columns:
        cause = f"{table.path} has no column named successes, nor mean and sd (or variance)"
        raise InputError(f"{cause}; {NAMING}")
    trials = table.numbers("trials", whole=True)
    table.require(trials >= 0, "trials", "is negative")
    if names_means or "successes" not in table.columns:
        return _read_means(table, trials)
    if has_means and not names_successes:
        _require_same_outcome(table, trials)
    successes = table.numbers("successes", whole=True)
    possible = (successes >= 0) & (successes <= trials)
    table.require(possible, "successes", "is not between 0 and the trials")
    return Rows(trials, successes, None)


def _read_means(table: Table, trials: PerRow) -> Rows:
    spread = "sd" if "sd" in table.columns and "variance" not in table.named else "variance"
    # An untried arm has no mean, and one outcome has no deviation.
    columns = {}
    for column, fewest in (("mean", 1), (spread, 2)):
        cells = zip(table.columns[column], trials, strict=True)
        columns[column] = [cell if count >= fewest else "0" for cell, count in cells]
    table = replace(table, columns=table.columns | columns)
    spreads = table.numbers(spread)
    table.require(spreads >= 0, spread, "is negative")
    variances = spreads**2 if spread == "sd" else spreads
    return Rows(trials, trials * table.numbers("mean"), variances)


def _require_same_outcome(table: Table, trials: PerRow) -> None:
    """Beside successes, a mean is harmless only if it is their rate."""
    sums = trials * table.numbers_or_nan("mean")
    successes = table.numbers_or_nan("successes", whole=True)
    if not np.allclose(sums[trials > 0], successes[trials > 0], rtol=0.01):
        flags = (
            f"--task.columns.{n}={table.headings.get(n, n)}" for n in ("successes", "mean")
        )
        cause = f"{table.path} has both successes and a mean, which may favour different arms"
        raise InputError(printable(f"{cause}; choose with {' or '.join(flags)}"))
