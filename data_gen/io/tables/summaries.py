"""Finding the rows of an export that belong to no arm: totals, and unassigned traffic."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from data_gen.io.spelling import appearance
from data_gen.io.tables.table import MISSING, Table
from data_gen.io.text import printable

# The columns that say whose row it is. A total may be marked in any of them.
ARMS = ("arm", "action")
PERIODS = ("date", "week", "batch", "segment")
LABELS = (*ARMS, *PERIODS, "task")
# Names that no arm has.
TOTAL = re.compile(
    r"(grand |sub-? ?|overall )?totals?( ?[:(].*| general| général)?|overall"
    r"|gesamt(summe|ergebnis)?|insgesamt|summe|totale|totaal|totalt|итого|всего|合计|总计|合計"
    r"|all (arms|variants|variations|versions|groups|campaigns|ads|days|dates|time|segments)"
)
# Names that an arm may have too, as in "All inclusive", so that the numbers must decide.
SUMMARY = re.compile(
    r"\b((sub)?totals?|all|overall|sum|summary|combined|both|everyone|pooled|aggregate)\b"
)
# As a date or a segment, these are totals. As an arm, they may say who was targeted.
EVERYONE = re.compile(r"all( (users|visitors|traffic|devices|sessions))?")
AVERAGE = re.compile(r"(mean|average|avg\.?):?")
UNASSIGNED = re.compile(
    r"[(\[<](not set|none|other|unknown|empty|unset|unassigned|not provided|no value)[)\]>]"
    r"|not[ _]set|unassigned|not[ _]assigned|not in (experiment|test)|no varia(nt|tion)"
)
# Names that no total has.
ARM_NAME = re.compile(
    r".|\d+|[a-z] ?\d+|old|new"
    r"|.*(control|baseline|original|holdout|default|current|treatment).*"
    r"|(arm|variant|variation|version|group)[ _-].*"
)
# Longer names are headlines.
MOST_WORDS = 4
# A total counts a visitor once even if two rows do, so it may differ a little from their sum.
ROUGHLY = 0.05
# The relative error of a mean or a rate that is written with two or three digits.
ROUNDING = 0.02
# With fewer successes, an arm with half of the traffic often matches the others' sum by chance.
FEWEST_TELLING = 30

Mask = Bool[np.ndarray, " row"]


class Amounts(NamedTuple):
    # None in a log, which has a row for each trial.
    trials: Float[np.ndarray, " row"] | None
    outcomes: Float[np.ndarray, " row"]
    # The relative error of the outcomes. Means are rounded, and successes are not.
    rounding: float


def arm_rows(table: Table) -> Table:
    """Return the table without totals and unassigned traffic, which its `left_out` describes.

    A row is compared with those that share its date, segment and task.
    """
    labels = [column for column in LABELS if column in table.columns]
    for column in labels:
        table = _without(table, column, _named_totals(table, column), "a total")
    if len(labels) > 1:
        table = _without(table, labels[0], _grand_total(table, labels), "a total")
    for column in labels:
        table = _without(table, column, _summaries(table, column), "a summary of other rows")
    for column in table.columns.keys() & ARMS:
        names = _labels(table, column)
        is_unassigned = _matches(names, UNASSIGNED)
        if "trials" in table.columns:
            # In a log, this may be an action.
            is_unassigned |= names == "unknown"
        table = _without(table, column, is_unassigned, "traffic that no arm was given")
        _refuse_unnamed_total(table, column)
    return table


def _without(table: Table, column: str, dropped: Mask, reason: str) -> Table:
    if not dropped.any():
        return table
    notes = []
    for name, count in Counter(table.take(dropped).columns[column]).items():
        rows = "The row" if count == 1 else f"The {count:,} rows"
        verb = "is" if count == 1 else "are"
        notes.append(
            printable(f"{rows} whose {column} is '{name}' {verb} left out, as {reason}.")
        )
    return replace(table.take(~dropped), left_out=(*table.left_out, *notes))


def _named_totals(table: Table, column: str) -> Mask:
    labels = _labels(table, column)
    is_total = _matches(labels, TOTAL)
    if column in PERIODS and "trials" in table.columns:
        is_total |= _matches(labels, EVERYONE)
    if "trials" not in table.columns and column in ARMS and is_total.any():
        # In a log, a name that recurs within a group is an action's.
        group = _groups(table, column)
        is_total &= np.bincount(group, is_total).max() == 1
    # If every row's date is "Total", the rows are all that there is.
    return is_total & ~is_total.all()


def _is_suspect(name: str) -> bool:
    is_short = len(name.split()) <= MOST_WORDS
    return not name or bool((is_short and SUMMARY.search(name)) or AVERAGE.fullmatch(name))


def _grand_total(table: Table, labels: Sequence[str]) -> Mask:
    """Find a row that has no label of its own in any column, and is the sum of all others."""
    suspects = []
    for column in labels:
        names = _labels(table, column)
        # One experiment's name may stand in every row.
        if len(set(names)) > 1:
            suspects.append(np.isin(names, list(filter(_is_suspect, set(names)))))
    own = np.all(suspects, axis=0) if suspects else np.zeros(len(table), bool)
    if own.sum() != 1:
        return np.zeros(len(table), bool)
    others = ~np.any(suspects, axis=0)
    return own & _adds_up(_amounts(table), np.zeros(len(table), int), own, others, 0)


def _summaries(table: Table, column: str) -> Mask:
    """Find rows that are named like a summary, or not at all, and whose numbers agree."""
    labels = _labels(table, column)
    suspects = list(filter(_is_suspect, dict.fromkeys(labels.tolist())))
    found = np.zeros(len(table), bool)
    if not suspects:
        return found
    amounts = _amounts(table)
    group = _groups(table, column)
    is_suspect = np.isin(labels, suspects)
    for name in suspects:
        own = labels == name
        if np.bincount(group, own).max() > 1:
            continue
        # Another suspect may be a second summary, or an arm.
        for others in (~is_suspect, ~own):
            if _adds_up(amounts, group, own, others, 0):
                found |= own
            if AVERAGE.fullmatch(name) and "median" not in labels:
                found |= own & _adds_up(amounts, group, own, others, 0, averaged=True)
        # Pivot tables follow the rows of A with "A Total".
        if name.endswith(" total") and name.removesuffix(" total") in labels:
            found |= own
        if found[own].any() or not SUMMARY.search(name) or amounts.trials is None:
            continue
        others = ~own & ~found
        is_near = _adds_up(amounts, group, own, others, ROUGHLY)
        # A total may also count rows that were filtered out of the export.
        is_above = amounts.trials[own].sum() > amounts.trials[others].sum() and others.sum() > 1
        if _is_in_most_tasks(table, own) and (
            is_near or (is_above and EVERYONE.fullmatch(name))
        ):
            cause = "is named like a total, but is not exactly the sum of the other rows"
            table.require(~own, column, f"{cause}; remove it or, if it is no total, rename it")
    return found


def _refuse_unnamed_total(table: Table, column: str) -> None:
    """An exact sum under another name may be a total, or half of a 50/25/25 split."""
    amounts = _amounts(table) if "trials" in table.columns else None
    if amounts is None or amounts.trials is None:
        return
    labels = _labels(table, column)
    group = _groups(table, column)
    is_half = 2 * amounts.trials == np.bincount(group, amounts.trials)[group]
    for name in dict.fromkeys(labels[is_half].tolist()):
        own = labels == name
        if ARM_NAME.fullmatch(name) or not _is_in_most_tasks(table, own):
            continue
        if not _adds_up(amounts, group, own, ~own, 0):
            continue
        if amounts.rounding:
            # Similar means always add up, so only counts that no design would give are telling.
            is_telling = np.ptp(amounts.trials[~own & np.isin(group, group[own])]) > 1
        else:
            is_telling = amounts.outcomes[own].sum() >= FEWEST_TELLING
        if is_telling:
            remedy = f"remove it or, if it is an arm, call it 'arm {name}'"
            table.require(~own, column, f"is exactly the total of the other arms; {remedy}")


def _is_in_most_tasks(table: Table, own: Mask) -> bool:
    """Among many tasks, an arm of a few will add up by chance. A total is in most of them."""
    tasks = np.array(table.columns.get("task", [""] * len(table)), object)
    return 2 * len(set(tasks[own])) > len(set(tasks))


def _adds_up(
    amounts: Amounts,
    group: Int[np.ndarray, " row"],
    own: Mask,
    others: Mask,
    tolerance: float,
    averaged: bool = False,
) -> bool:
    """Whether each `own` row is the sum, or the average, of the `others` in its group."""
    counts = np.bincount(group, others)[group[own]]
    if counts.max() < 2:
        return False
    compared = [(amounts.outcomes, max(tolerance, amounts.rounding))]
    if amounts.trials is not None:
        compared.append((amounts.trials, tolerance))
    elif np.isin(amounts.outcomes[own], amounts.outcomes[others]).all():
        # In a log, a reward that other rows have too is no sign of a total.
        return False
    for values, relative in compared:
        expected = np.bincount(group, np.where(others, values, 0))[group[own]]
        if averaged:
            expected /= np.maximum(counts, 1)
        absolute = 0.5 if averaged and amounts.trials is not None else 1e-9
        if not np.allclose(values[own], expected, relative, absolute):
            return False
    return True


def _amounts(table: Table) -> Amounts:
    missing = np.full(len(table), np.nan)
    if "trials" not in table.columns:
        rewards = table.numbers_or_nan("reward") if "reward" in table.columns else missing
        return Amounts(None, rewards, 1e-6)
    trials = table.numbers_or_nan("trials", whole=True)
    is_rate = table.has_percentages("successes")
    if "successes" in table.columns and not is_rate and "mean" not in table.named:
        return Amounts(trials, table.numbers_or_nan("successes", whole=True), 0)
    found = [name for name in ("mean", "rate", "successes") if name in table.columns]
    means = table.numbers_or_nan(found[0]) if found else missing
    return Amounts(trials, np.where(trials == 0, 0, trials * means), ROUNDING)


def _labels(table: Table, column: str) -> np.ndarray:
    """Return the cells in lower case. Every mark of a missing cell becomes an empty one."""
    cells = table.columns[column]
    tidied = {cell: appearance(cell).strip("* ") for cell in set(cells)}
    plain = {cell: "" if MISSING.fullmatch(t) else t.casefold() for cell, t in tidied.items()}
    return np.array([plain[cell] for cell in cells], object)


def _matches(labels: np.ndarray, pattern: re.Pattern[str]) -> Mask:
    matching = {name for name in set(labels) if pattern.fullmatch(name)}
    return np.array([name in matching for name in labels], bool)


def _groups(table: Table, column: str) -> Int[np.ndarray, " row"]:
    """Number the groups of rows whose labels differ only in this column."""
    others = [name for name in LABELS if name in table.columns and name != column]
    keys = zip([""] * len(table), *(_labels(table, name) for name in others), strict=True)
    numbers: dict[tuple[str, ...], int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)
