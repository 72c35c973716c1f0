"""Printing a summary, or the advice for a log."""

import json
import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dpt.config.agents import MODEL
from dpt.evaluation.notes import notes
from dpt.evaluation.summary import Summary, cases_of
from dpt.evaluation.table import Cells, tables, title
from dpt.logs.advice import Advice


def print_tables(summary: Summary) -> None:
    for case in cases_of(summary):
        _print(tables(case), notes(case), title(case))


def print_advice(advice: Advice, as_json: bool = False) -> None:
    if as_json:
        chances = dict(zip(advice.actions, advice.probabilities[MODEL].tolist(), strict=True))
        print(json.dumps({"probabilities": chances}))
        return print("\n".join(advice.notes[:-1]), file=sys.stderr)
    columns = advice.probabilities.values()
    rows = [[name, *(f"{p[i]:.3f}" for p in columns)] for i, name in enumerate(advice.actions)]
    _print([(["Action", *advice.probabilities], rows)], advice.notes)


def _print(cells: list[Cells], remarks: list[str], heading: str | None = None) -> None:
    # Wider than any table, so that a narrow terminal never cuts a number short.
    console = Console(width=1000, markup=False, highlight=False, emoji=False)
    if heading:
        console.print(f"\n{heading}", style="bold")
    for header, rows in cells:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for name in header:
            is_text = name in ("Action", "Agent", "Prior", "Updates")
            table.add_column(name, justify="left" if is_text else "right")
        for row in rows:
            table.add_row(*map(Text, row), style="bold" if row[0] == MODEL else None)
        console.print(table)
    console.print("\n".join(remarks))
