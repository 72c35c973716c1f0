"""The comparison as CSV, Markdown and LaTeX. Users' text stays text in each."""

import csv
import io
import re
from typing import Any

from data_gen.io.cards import escape_markdown
from dpt.evaluation.summary import COSTS, STATISTICS, Summary, cases_of
from dpt.reporting.table import Cells, Section, ranking

LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    **{relation: f"${relation}$" for relation in "<>|"},
    **{bracket: f"{{{bracket}}}" for bracket in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "²": r"$^2$",
    "θ": r"$\theta$",
}


def exports(summary: Summary, sections: list[Section]) -> dict[str, str]:
    tabulars = [_latex(each.title, cells) for each in sections for cells in each.tables]
    return {
        "table.csv": _csv(records(summary)),
        "table.md": markdown(sections),
        "table.tex": "\n".join(tabulars),
    }


def markdown(sections: list[Section]) -> str:
    parts = []
    for title, tables, notes, _ in sections:
        parts += [f"## {escape_markdown(title)}", *map(_markdown, tables)]
        parts += ["\n".join(f"- {escape_markdown(note)}" for note in notes)]
    return "\n\n".join(parts) + "\n"


def _markdown(cells: Cells) -> str:
    header, *rows = ([*map(escape_markdown, row)] for row in (cells[0], *cells[1]))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _latex(caption: str, cells: Cells) -> str:
    header, *rows = (
        " & ".join(" ".join(cell.split()).translate(str.maketrans(LATEX)) for cell in row)
        + r" \\"
        for row in (cells[0], *cells[1])
    )
    lines = [f"% {' '.join(caption.split())}", f"\\begin{{tabular}}{{{'l' * len(cells[0])}}}"]
    return "\n".join(
        [*lines, r"\hline", header, r"\hline", *rows, r"\hline", "\\end{tabular}\n"]
    )


def records(summary: Summary) -> list[dict[str, Any]]:
    """Return one unrounded row per case and agent and, offline, per size of context."""
    rows = [row for case in cases_of(summary) for row in _records(case)]
    fields = dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row)
    return [fields | row for row in rows]


def _records(case: Summary) -> list[dict[str, Any]]:
    records = []
    for name in ranking(case):
        agent = case["agents"][name]
        totals = {None: {key: agent.get(key) for key in STATISTICS}}
        for size, statistics in agent.get("by_size", totals).items():
            row = {"case": case.get("case"), "agent": name, "size": size}
            for key, value in statistics.items():
                row |= {key: value["mean"], f"{key}_stderr": value["stderr"]} if value else {}
            for key, (low, high) in ({} if size else agent.get("interval", {})).items():
                row |= {f"{key}_low": low, f"{key}_high": high}
            row |= {key: agent.get(key) for key in (*COSTS, "prior", "updates")}
            records.append({key: value for key, value in row.items() if value is not None})
    return records


def _csv(records: list[dict[str, Any]]) -> str:
    writer = csv.DictWriter(text := io.StringIO(), list(records[0]) if records else ["agent"])
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in records)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]", value) else value
