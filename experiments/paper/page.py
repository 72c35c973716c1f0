"""From finished experiments to the tables and figures of the page."""

from functools import cache, reduce
from operator import getitem

from dpt.config.agents import MODEL
from dpt.evaluation.summary import Summary
from dpt.reporting.table import with_error
from experiments.pages import ROOT, fill, markdown_table
from experiments.paper import stitching
from experiments.paper.runner import Outcome, Runner
from experiments.paper.sections import FIGURES, SECTIONS, Row

PAGE = "experiments/paper/README.md"
RESULTS = ROOT / "experiments" / "paper" / "results"


def write_section(section: str, runner: Runner) -> None:
    outcome = cache(runner.outcome)
    rows = [_cells(row, outcome(row.experiment, row.evaluation)) for row in SECTIONS[section]]
    shown = [heading for heading in rows[0] if heading == "" or any(r[heading] for r in rows)]
    fill(PAGE, section, markdown_table(shown, ([row[h] for h in shown] for row in rows)))

    RESULTS.mkdir(parents=True, exist_ok=True)
    for experiment, evaluation, name in FIGURES.get(section, []):
        png = outcome(experiment, evaluation).figures[name]
        (RESULTS / f"{experiment}_{name}.png").write_bytes(png)
    if section == "stitching":
        recipe = runner.experiments[section].recipe(seed=0)
        stitching.draw(recipe, runner.folder(section, 0) / "model", RESULTS / "stitching.png")


def _cells(row: Row, outcome: Outcome) -> dict[str, str]:
    def agents(summary: Summary) -> Summary:
        return (summary["cases"][row.case] if row.case else summary)["agents"]

    def figure(summary: Summary, agent: str = MODEL) -> str:
        return with_error(reduce(getitem, row.statistic, agents(summary)[agent]))

    others = [n for n in agents(outcome.merged) if n != MODEL and figure(outcome.merged, n)]
    seeds = [figure(summary).partition(" ")[0] for summary in outcome.by_seed]
    first_seed = agents(outcome.merged)[MODEL]["runs"][0]
    return {
        "": row.label,
        "Published": row.published,
        "Ours": figure(outcome.merged),
        "By seed": ", ".join(seeds) if len(seeds) > 1 else "",
        "Our baselines": "<br>".join(f"`{n}` {figure(outcome.merged, n)}" for n in others),
        "Training": f"{first_seed['training']['seconds']:.0f} s",
    }
