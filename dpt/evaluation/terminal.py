"""Printing a summary."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dpt.config.agents import MODEL
from dpt.evaluation.notes import notes
from dpt.evaluation.summary import Summary, cases_of
from dpt.evaluation.table import tables, title


def print_tables(summary: Summary) -> None:
    for case in cases_of(summary):
        _print_case(case)


def _print_case(summary: Summary) -> None:
    # Wider than any table, so that a narrow terminal never cuts a number short.
    console = Console(width=1000, markup=False, highlight=False, emoji=False)
    console.print(f"\n{title(summary)}", style="bold")
    for header, rows in tables(summary):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for heading in header:
            is_text = heading in ("Agent", "Prior", "Updates")
            table.add_column(heading, justify="left" if is_text else "right")
        for row in rows:
            table.add_row(*map(Text, row), style="bold" if row[0] == MODEL else None)
        console.print(table)
    console.print("\n".join(notes(summary)))
