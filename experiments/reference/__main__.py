"""Rebuild `experiments/reference/README.md`, and fail if a figure disagrees."""

import sys
from functools import partial

from data_gen.io.parallel import in_parallel
from experiments.pages import ROOT, chosen_parts, fill, markdown_table
from experiments.reference import simulation_lemma
from experiments.reference.sections import SECTIONS

if __name__ == "__main__":
    names, failures = chosen_parts(__doc__, [*SECTIONS, "simulation_lemma"]), []
    tables = [name for name in names if name in SECTIONS]
    jobs = [partial(SECTIONS[name], quick=False) for name in tables]
    for checks, name in zip(in_parallel(jobs, None, "Checking"), tables, strict=True):
        table = markdown_table(["Case", "Reference", "Ours", ""], [c.cells() for c in checks])
        fill("experiments/reference/README.md", name, table)
        failures += [f"{name}: {check.case}" for check in checks if check.failed]
    if "simulation_lemma" in names:
        simulation_lemma.draw(ROOT / "experiments/reference/results/simulation_lemma.png")
    if failures:
        sys.exit("\n".join(["These disagree with their references:", *failures]))
