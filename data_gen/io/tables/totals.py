"""Rows that hold an arm's totals: trials and successes, or a count, a mean and a deviation."""

import re
import shlex
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from baselines.errors import InputError
from data_gen.io.tables.headings import Aliased
from data_gen.io.tables.summaries import arm_rows as arm_rows
from data_gen.io.tables.table import LARGEST, Table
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
RATE_ALIASES = ["conversion_rate", "cvr", "ctr", "click_through_rate", "success_rate"]
TASK_ALIASES = ["experiment", "experiment_id", "experiment_name", "test_id", "test_name"]
MEANS = ("mean", "sd", "variance")
# A table with rewards is a log, in which a column such as "views" is no count of trials.
LOG = ["reward"]

ARM = {"arm": Aliased(["arm", "action"], ARM_ALIASES)}
TASK = {"task": Aliased(["task"], *([alias] for alias in TASK_ALIASES), unless=LOG)}
TRIALS = {"trials": Aliased(["trials", "count"], TRIAL_ALIASES, unless=LOG)}
SUCCESSES = {
    "successes": Aliased(
        ["successes"], SUCCESS_ALIASES, unless=LOG, unless_named=[*MEANS, "rate"]
    )
}
OUTCOMES = SUCCESSES | {
    "mean": Aliased(["mean"], ["average", "avg"], unless=LOG),
    "sd": Aliased(["sd", "std", "standard_deviation"], ["stdev", "std_dev"], unless=LOG),
    "variance": Aliased(["variance"], ["var"], unless=LOG),
    "rate": Aliased(["rate"], RATE_ALIASES, unless=[*LOG, "successes", "sd", "variance"]),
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


def read_totals(table: Table, may_be_late: bool = False) -> Rows:
    """Read successes, their rate, or means with their spread, as the table or its user says.

    If they `may_be_late`, a row's successes may be those of another row's trials.
    """
    outcome = _outcome(table)
    trials = table.numbers("trials", whole=True)
    table.require(trials >= 0, "trials", "is negative")
    if outcome == "mean":
        return _read_means(table, trials)
    if outcome == "rate" or table.has_percentages(outcome):
        rows = Rows(trials, _successes_from_rates(table, outcome, trials), None)
    else:
        rows = Rows(trials, table.numbers("successes", whole=True), None)
    possible = (rows.sums >= 0) & (may_be_late | (rows.sums <= trials))
    table.require(possible, outcome, "is not between 0 and the trials")
    if _has_means(table) and outcome not in table.named:
        _require_same_outcome(table, outcome, rows)
    return rows


def _has_means(table: Table) -> bool:
    return "mean" in table.columns and bool(table.columns.keys() & {"sd", "variance"})


def _outcome(table: Table) -> str:
    """Return the column that the arms are compared on."""
    named = {"mean" if name in MEANS else name for name in table.named & OUTCOMES.keys()}
    if len(named) > 1:
        raise InputError(f"task.columns names the {' and the '.join(sorted(named))}; name one")
    if "mean" in named and not _has_means(table):
        cause = f"{table.path} needs both a mean and an sd (or a variance)"
        raise InputError(f"{cause}; name yours as in --task.columns.sd=NAME")
    found = [*named, *(name for name in ("successes", "rate") if name in table.columns)]
    if not found and not _has_means(table):
        cause = f"{table.path} has no column named successes, nor mean and sd (or variance)"
        raise InputError(f"{cause}; {NAMING}")
    return found[0] if found else "mean"


def _successes_from_rates(table: Table, column: str, trials: PerRow) -> PerRow:
    """A rate that is rounded to steps of h is off by h/√12, which must not hide the result.

    It may be up to half of the sampling error, √(rate (1 − rate) / trials).
    """
    table = _with_zeros(table, column, trials == 0)
    rates = table.numbers(column)
    if "%" in table.headings.get(column, "") and not table.has_percentages(column):
        rates = rates / 100
    table.require((rates >= 0) & (rates <= 1), column, "is no rate; write 5% or 0.05")
    steps = (10.0**-digits for digits in range(2, 12))
    step = next((h for h in steps if np.allclose(rates / h, np.round(rates / h), 0, 1e-6)), 0)
    # Trailing zeros, as in 5.00%, show a finer step than the values do.
    decimals = re.findall(r"[.,](\d+) ?(%?)", " ".join(table.columns[column]))
    step = min([step, *(10.0 ** -(len(digits) + 2 * len(sign)) for digits, sign in decimals)])
    successes = np.round(rates * trials)
    noise = np.sqrt(np.maximum(successes * (1 - rates), 1))
    is_precise = step * trials / np.sqrt(12) <= noise / 2
    cause = "is rounded too much for so many trials; give the number of successes"
    table.require(is_precise, column, cause)
    return successes


def _read_means(table: Table, trials: PerRow) -> Rows:
    spread = "sd" if "sd" in table.columns and "variance" not in table.named else "variance"
    # An untried arm has no mean, and one outcome has no deviation.
    table = _with_zeros(_with_zeros(table, "mean", trials < 1), spread, trials < 2)
    spreads = table.numbers(spread, largest=LARGEST if spread == "sd" else LARGEST**2)
    if table.has_percentages("mean") and not table.has_percentages(spread):
        cause = "has no % sign, unlike the mean; write both alike"
        table.require(spreads == 0, spread, cause)
    table.require(spreads >= 0, spread, "is negative")
    variances = spreads**2 if spread == "sd" else spreads
    return Rows(trials, trials * table.numbers("mean"), variances)


def _with_zeros(table: Table, column: str, is_zero: Bool[np.ndarray, " row"]) -> Table:
    cells = np.where(is_zero, "0", np.array(table.columns[column], object)).tolist()
    return replace(table, columns=table.columns | {column: cells})


def _require_same_outcome(table: Table, outcome: str, rows: Rows) -> None:
    """Beside successes, a mean is harmless only if it is their rate."""
    tried = rows.trials > 0
    sums = rows.trials * table.numbers_or_nan("mean")
    if not np.allclose(sums[tried], rows.sums[tried], rtol=0.01):
        flags = (
            f"--task.columns.{n}={shlex.quote(table.headings[n])}" for n in (outcome, "mean")
        )
        cause = f"{table.path} has both {outcome} and a mean, which may favour different arms"
        raise InputError(printable(f"{cause}; choose with {' or '.join(flags)}"))
