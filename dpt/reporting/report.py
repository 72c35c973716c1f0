"""Everything that is derived from an evaluation's results."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from data_gen.io.storage import write_atomically, write_json
from dpt.evaluation.curves import Curves
from dpt.evaluation.summary import Summary, cases_of, reference_of
from dpt.reporting.exports import exports, records
from dpt.reporting.figures import figures
from dpt.reporting.notes import notes
from dpt.reporting.styles import proper_names
from dpt.reporting.table import Section, tables, title
from dpt.reporting.terminal import print_section

CAPTIONS = {
    "regret": "Mean cumulative regret. Bands are one standard error.",
    "returns": "Mean return of each episode. Bands are one standard error.",
    "tail": "Regret across tasks. The worst 5% lie below the dotted line.",
    "offline": "One episode after reading a context. Bands are one standard error.",
    "compare": "Paired intervals over seeds and tasks; bands of one standard error over tasks.",
    "fit": "Tests simulated from the fitted prior, and held-out ones with equal trials.",
    "shift": "Each altered task, met unawares. Bands are one standard error.",
}


class Page(dict[str, Any]):
    """The content of `summary.json`. A notebook shows it as its tables and figures."""

    def sections(self) -> list[Section]:
        raise NotImplementedError

    def images(self) -> dict[str, bytes]:
        """Return PNGs, by their captions."""
        raise NotImplementedError

    def files(self) -> dict[str, bytes]:
        """Return its figures and exported tables, by their files' names."""
        raise NotImplementedError

    def write(self, out: Path) -> None:
        """Write `summary.json`, its files and a self-contained `report.html`."""
        files = self.files() | {"report.html": self._html(is_page=True).encode()}
        write_json(out / "summary.json", self)
        for name, content in files.items():
            write_atomically(out / name, content)

    def __repr__(self) -> str:
        text = io.StringIO()
        for section in self.sections():
            print_section(section, text)
        return "\n".join(line.rstrip() for line in text.getvalue().strip().splitlines())

    def _repr_html_(self) -> str:
        return self._html(is_page=False)

    def _html(self, is_page: bool) -> str:
        templates = Environment(loader=PackageLoader("dpt.reporting", "."), autoescape=True)
        figures = {text: base64.b64encode(png).decode() for text, png in self.images().items()}
        template = templates.get_template("report.html.jinja")
        return template.render(is_page=is_page, sections=self.sections(), figures=figures)


class Report(Page):
    """That of an evaluation or a study."""

    def __init__(self, summary: Summary, curves: Sequence[Curves] = ()) -> None:
        super().__init__(summary)
        self._figures = figures(curves, self) if curves else {}

    def sections(self) -> list[Section]:
        cases = [_properly_named(self)] if "varied" in self else cases_of(self)
        return [Section(title(c), tables(c), notes(c), c["agents"]) for c in cases]

    def images(self) -> dict[str, bytes]:
        return {CAPTIONS[name]: formats["png"] for name, formats in self._figures.items()}

    def files(self) -> dict[str, bytes]:
        files = {name: text.encode() for name, text in exports(self, self.sections()).items()}
        for name, formats in self._figures.items():
            files |= {f"{name}.{suffix}": content for suffix, content in formats.items()}
        return files

    def to_pandas(self) -> Any:
        """Return the rows of `table.csv`, as a `DataFrame`."""
        import pandas

        return pandas.DataFrame(records(self))


def _properly_named(summary: Summary) -> Summary:
    """Other tables keep the labels, since those are what a user types to choose agents."""
    names = proper_names(summary)
    agents = {names[label]: agent for label, agent in summary["agents"].items()}
    return summary | {"agents": agents, "reference": names[reference_of(summary)]}
