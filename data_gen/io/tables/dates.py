"""Putting a column of dates in order."""

import re
import warnings

import numpy as np
from jaxtyping import Int

from data_gen.io.tables.table import Table

# Such as 201446, 2014-11-20 14:05, 2014/1/5 and 2014-W46.
YEAR_FIRST = re.compile(r"\d+|\d{4}[-/. ]?[WQ]?\d[-/.:+ TZUC\d]*")


def read_dates(table: Table, column: str) -> Int[np.ndarray, " row"]:
    """Return each row's rank in time."""
    cells = table.columns[column]
    table.require(np.array(cells) != "", column, "is missing")
    if all(map(YEAR_FIRST.fullmatch, set(cells))):
        parts = {cell: [int(n) for n in re.findall(r"\d+", cell)] for cell in set(cells)}
        return _ranks([" ".join(f"{n:020}" for n in parts[cell]) for cell in cells])

    import pandas as pd

    # A named month is clear by itself. Otherwise, all must have the first one's form.
    form = "mixed" if all(re.search("[a-z]{2}", cell) for cell in set(cells)) else None
    with warnings.catch_warnings(action="ignore"):
        readings = [
            pd.to_datetime(cells, "coerce", dayfirst=first, utc=True, format=form)
            for first in (False, True)
        ]
    readings.sort(key=lambda dates: dates.isna().sum())
    table.require(
        readings[0].notna(), column, "is not a date like the others; write 2024-01-31"
    )
    first, second = (_ranks(dates.asi8) for dates in readings)
    if readings[1].notna().all():
        table.require(
            first == second, column, "may have the day or the month first; write 2024-01-31"
        )
    return first


def _ranks(values: list[str]) -> Int[np.ndarray, " row"]:
    return np.unique(values, return_inverse=True)[1]
