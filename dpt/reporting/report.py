"""Everything that is derived from an evaluation's results."""

import base64
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader

from data_gen.io.storage import write_atomically, write_json
from dpt.evaluation.results import Results
from dpt.evaluation.summary import Summary, cases_of, summarise_all
from dpt.reporting.exports import exports
from dpt.reporting.figures import figures
from dpt.reporting.notes import notes
from dpt.reporting.table import tables, title

CAPTIONS = {
    "regret": "Mean cumulative regret. Bands are one standard error.",
    "returns": "Mean return of each episode. Bands are one standard error.",
    "tail": "Regret across tasks. The worst 5% lie below the dotted line.",
    "offline": "One episode after reading a context. Bands are one standard error.",
    "shift": "Each altered task, met unawares. Bands are one standard error.",
}


def write_report(cases: Sequence[Results], out: Path) -> Summary:
    """Write `summary.json`, the figures, the tables and a self-contained `report.html`."""
    summary = summarise_all(cases)
    drawn = figures(cases, summary)
    templates = Environment(loader=PackageLoader("dpt.reporting", "."), autoescape=True)
    page = templates.get_template("report.html.jinja").render(
        sections=[(title(c), tables(c), notes(c), c["agents"]) for c in cases_of(summary)],
        figures={CAPTIONS[n]: base64.b64encode(f["png"]).decode() for n, f in drawn.items()},
    )
    write_json(out / "summary.json", summary)
    for name, formats in drawn.items():
        for suffix, content in formats.items():
            write_atomically(out / f"{name}.{suffix}", content)
    for name, text in exports(summary).items():
        write_atomically(out / name, text.encode())
    write_atomically(out / "report.html", page.encode())
    return summary
