"""Rebuild the tables of experiments/deep/README.md, and its checkpoints.

Work is kept in runs/deep, so the same command continues a stopped run.
"""

import shutil
from functools import partial

from dpt import commands
from dpt.reporting.notes import notes
from dpt.reporting.table import table_rows, title
from experiments.deep import against_bsuite, buses, car, sea
from experiments.deep.waiting import PAGE, RECIPES, RESULTS, WORK
from experiments.pages import chosen_parts, fill, markdown_table


def stale() -> None:
    summary = commands.evaluate(commands.load_recipe(RECIPES / "stale.yaml"), WORK / "stale")
    shutil.copy(WORK / "stale/returns.png", RESULTS / "stale.png")
    table, tuning = markdown_table(*table_rows(summary)), " ".join(notes(summary)[2:])
    fill(PAGE, "stale", f"{title(summary)}. {tuning}\n\n{table}")


def montezuma() -> None:
    rows = []
    for agent in ("dqn", "pseudo_count_dqn"):
        recipe = commands.load_recipe(RECIPES / "montezuma.yaml", {"learn.agent": agent})
        run = commands.learn(recipe, WORK / f"montezuma_{agent}")
        scored = sum(score > 0 for score in run["scores"])
        counts = run["steps"], run["episodes"], scored, int(run["best_score"]), run["rooms"]
        cost = f"{run['seconds']:.0f} s on {run['device']}"
        rows.append([f"`{agent}`", *(f"{n:,}" for n in counts), cost])
    header = ["Agent", "Steps", "Episodes", "That scored", "Best score", "Rooms", "Time"]
    fill(PAGE, "montezuma", markdown_table(header, rows))


PARTS = {
    **{part.__name__: part for part in (sea.sizes, sea.prior, car.mountain_car, stale)},
    **{family: partial(buses.compare, family) for family in buses.FAMILIES},
    **{part.__name__: part for part in (montezuma, against_bsuite.bsuite)},
}

if __name__ == "__main__":
    for name in chosen_parts(__doc__, list(PARTS)):
        PARTS[name]()
