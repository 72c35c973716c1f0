"""Evaluate the shipped checkpoints: `python -m experiments.evaluate [ROW ...]`.

Rewrites `experiments/results` and the tables of `docs/results.md`.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from dpt import commands
from dpt.evaluation.notes import notes
from dpt.evaluation.summary import estimate
from dpt.evaluation.table import table_rows, title
from dpt.model.checkpoint import load_model
from experiments import theorem_1
from experiments.pages import ROOT, chosen_parts, fill, markdown_table
from experiments.pretrain import shipped

PAGE = "docs/results.md"
RESULTS = ROOT / "experiments" / "results"
# For each test family: the recipe behind its checkpoints, and the number of test tasks.
ROWS = {
    "river": ("river", 4000),
    "riverswim": ("river", 400),
    "gaussian_bandit": ("gaussian_bandit", 4000),
    "bernoulli_bandit": ("bernoulli_bandit", 4000),
    "random_mdp": ("random_mdp", 2000),
    "frozen_lake": ("frozen_lake", 1000),
}


def evaluate(family: str) -> None:
    pretrained_on, tasks = ROWS[family]
    with TemporaryDirectory() as scratch:
        folders = []
        for checkpoint in shipped(pretrained_on):
            # The seeds share their test tasks, so the baselines need only one run.
            overrides = {"eval.tasks": tasks, **({"eval.agents": []} if folders else {})}
            folders.append(Path(scratch) / checkpoint.name)
            commands.evaluate(commands.load_recipe(family, overrides), folders[-1], checkpoint)
        summary = commands.report(folders, Path(scratch) / "merged")
        (RESULTS / family).mkdir(parents=True, exist_ok=True)
        for name in ("summary.json", "regret.png"):
            shutil.copy(Path(scratch) / "merged" / name, RESULTS / family)
    remarks = "\n".join(f"- {line}".replace("*", r"\*") for line in notes(summary))
    table = markdown_table(*table_rows(summary))
    fill(PAGE, family, f"{title(summary)}.\n\n{table}\n\n{remarks}")


def check_theorem() -> None:
    model, rows = load_model(shipped("four_codes")[0]), []
    for episodes in (0, 1, 2, 4, 8, 16):
        found = theorem_1.distances(model, episodes, tasks=1000)
        with_xi, without = (f"{d.mean():.4f} ± {estimate(d)['stderr']:.4f}" for d in found)
        rows.append([str(episodes), with_xi, f"{found.model.max():.3f}", without])
    header = ["Episodes of context", "Model, with ξ", "Its worst context", "Exact, without ξ"]
    fill(PAGE, "theorem", markdown_table(header, rows))


if __name__ == "__main__":
    for row in chosen_parts(__doc__, [*ROWS, "theorem"]):
        check_theorem() if row == "theorem" else evaluate(row)
