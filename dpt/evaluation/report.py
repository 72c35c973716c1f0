"""Everything that is derived from an evaluation's results."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader

from data_gen.storage import write_atomically, write_json
from dpt.evaluation.figures import regret_figure, tail_figure
from dpt.evaluation.results import Results
from dpt.evaluation.summary import Summary, summarise
from dpt.evaluation.table import mistake_rows, notes, table_rows, title


def write_report(results: Results, out: Path) -> Summary:
    """Write `summary.json`, the figures and a self-contained `report.html`."""
    summary = summarise(results)
    figures = {"regret": regret_figure(results, summary), "tail": tail_figure(results, summary)}
    templates = Environment(loader=PackageLoader("dpt.evaluation", "."), autoescape=True)
    page = templates.get_template("report.html.jinja").render(
        title=title(summary),
        tables=[table_rows(summary), mistake_rows(summary)],
        notes=notes(summary),
        figures={name: base64.b64encode(png).decode() for name, png in figures.items()},
        agents=summary["agents"],
    )
    write_json(out / "summary.json", summary)
    for name, png in figures.items():
        write_atomically(out / f"{name}.png", png)
    write_atomically(out / "report.html", page.encode())
    return summary
