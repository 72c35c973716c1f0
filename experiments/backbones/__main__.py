"""Rebuild experiments/backbones/README.md, with one `dpt compare` for each family.

Work is kept in runs/backbones, so the same command continues a stopped run.
"""

import shutil
from pathlib import Path

import dpt
from experiments.pages import chosen_parts, fill

PAGE = "experiments/backbones/README.md"
RESULTS = Path(__file__).parent / "results"
BACKBONES = ["dpt", "hf:gpt2", "hf:llama", "hf:mamba", "examples.backbone:GRU"]
SEEDS, SECONDS = 3, 30
SHARED = {"workers": 1, "device": "cpu", "eval.tasks": 300, "eval.tune_temperature": False}
BASELINES = {
    "gaussian_bandit": "thompson, gittins",
    "river": "psrl_true_prior, psrl_each_step, greedy_true_prior, random",
}

if __name__ == "__main__":
    RESULTS.mkdir(exist_ok=True)
    for family in chosen_parts(__doc__, list(BASELINES)):
        out = Path("runs/backbones", family)
        settings = SHARED | {"eval.agents": BASELINES[family], "train.validation_tasks": 2}
        dpt.compare(family, {"model.backbone": BACKBONES}, out, SEEDS, SECONDS, settings)
        shutil.copy(out / "compare.png", RESULTS / f"{family}.png")
        fill(PAGE, family, (out / "table.md").read_text().partition("\n")[2].strip())
