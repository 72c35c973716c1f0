"""Learn from Upworthy's earlier tests and score on its later ones."""

import argparse
import shutil
from pathlib import Path
from typing import Any

from dpt import commands
from dpt.reporting.table import ranking, with_error
from experiments.pages import fill, markdown_table
from experiments.upworthy.archive import COLUMNS, read_packages

WORK, HERE = Path("runs/upworthy"), Path(__file__).parent


def table(summary: dict[str, Any]) -> str:
    agents, rows = summary["agents"], []
    for name in ranking(summary):
        share = agents[name]["regret"]["mean"] / agents["thompson"]["regret"]["mean"]
        keys = "regret", "regret_minus_dpt", "gain", "gain_minus_dpt", "picks_best"
        regret, *rest = (with_error(agents[name].get(key)) for key in keys)
        rows.append([f"`{name}`", regret, f"{share:.3f}", *rest])
    header = ["Agent", "Clicks lost", "Share of Thompson's", "Minus explorer", "Clicks gained"]
    return markdown_table([*header, "Minus explorer", "Picks the best"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="a CSV file of the archive's packages, gzipped or not")
    parser.add_argument("--workers", type=int, help="processes (default: every core)")
    arguments = parser.parse_args()
    task = {"columns": COLUMNS, "file": read_packages(arguments.path)}
    for batches in (10, 100):
        settings = {"task": task | {"batches": batches}, "workers": arguments.workers}
        out = WORK / str(batches)
        summary = commands.run(commands.load_recipe("past_experiments", settings), out)
        fill("experiments/upworthy/README.md", f"batches_{batches}", table(summary))
    shutil.copy(out / "eval" / "fit.png", HERE / "fit.png")
