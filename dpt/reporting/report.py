"""Everything that is derived from an evaluation's results."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from data_gen.io.storage import write_atomically, write_json
from dpt.evaluation.curves import Curves
from dpt.evaluation.summary import Summary, cases_of
from dpt.reporting.exports import exports, records
from dpt.reporting.figures import figures
from dpt.reporting.notes import notes
from dpt.reporting.table import tables, title
from dpt.reporting.terminal import print_tables

CAPTIONS = {
    "regret": "Mean cumulative regret. Bands are one standard error.",
    "returns": "Mean return of each episode. Bands are one standard error.",
    "tail": "Regret across tasks. The worst 5% lie below the dotted line.",
    "offline": "One episode after reading a context. Bands are one standard error.",
    "compare": "Paired intervals over seeds and tasks; bands of one standard error over tasks.",
    "fit": "Tests simulated from the fitted prior, and held-out ones with equal trials.",
    "shift": "Each altered task, met unawares. Bands are one standard error.",
}


class Report(dict[str, Any]):
    """The content of `summary.json`. A notebook shows it as its tables and figures."""

    def __init__(self, summary: Summary, curves: Sequence[Curves] = ()) -> None:
        super().__init__(summary)
        self._figures = figures(curves, self) if curves else {}

    def write(self, out: Path) -> None:
        """Write `summary.json`, the figures, the tables and a self-contained `report.html`."""
        page = self._html(is_page=True)
        write_json(out / "summary.json", self)
        for name, formats in self._figures.items():
            for suffix, content in formats.items():
                write_atomically(out / f"{name}.{suffix}", content)
        for name, text in exports(self).items():
            write_atomically(out / name, text.encode())
        write_atomically(out / "report.html", page.encode())

    def to_pandas(self) -> Any:
        """Return the rows of `table.csv`, as a `DataFrame`."""
        import pandas

        return pandas.DataFrame(records(self))

    def __repr__(self) -> str:
        print_tables(self, text := io.StringIO())
        return "\n".join(line.rstrip() for line in text.getvalue().strip().splitlines())

    def _repr_html_(self) -> str:
        return self._html(is_page=False)

    def _html(self, is_page: bool) -> str:
        sections = [(title(c), tables(c), notes(c), c["agents"]) for c in cases_of(self)]
        return html(
            sections, {CAPTIONS[n]: f["png"] for n, f in self._figures.items()}, is_page
        )


def html(sections: Sequence[tuple[Any, ...]], images: dict[str, bytes], is_page: bool) -> str:
    """A section is a title, tables, notes and agents. `images` are PNGs, by their captions."""
    templates = Environment(loader=PackageLoader("dpt.reporting", "."), autoescape=True)
    encoded = {caption: base64.b64encode(png).decode() for caption, png in images.items()}
    template = templates.get_template("report.html.jinja")
    return template.render(is_page=is_page, sections=sections, figures=encoded)
