"""Rebuild experiments/backbones/README.md, with one `dpt compare` for each table.

Work is kept in runs/backbones, so the same command continues a stopped run.
"""

import shutil
from pathlib import Path

import dpt
from experiments.pages import chosen_parts, fill

PAGE = "experiments/backbones/README.md"
RESULTS = Path(__file__).parent / "results"
BACKBONES = ["hf:gpt2", "hf:llama", "hf:mamba", "examples.backbone:GRU"]
SECONDS = 30
SHARED = {"workers": 1, "device": "cpu", "eval.tasks": 300, "eval.tune_temperature": False}
SHARED |= {"train.validation_tasks": 2, "data.tasks": 20_000}
BASELINES = {
    "gaussian_bandit": "thompson, gittins",
    "river": "psrl_true_prior, psrl_each_step, greedy_true_prior, random",
}


def at_their_defaults(family: str) -> None:
    out, vary = Path("runs/backbones", family), {"model.backbone": ["dpt", *BACKBONES]}
    dpt.compare(family, vary, out, 3, SECONDS, SHARED | {"eval.agents": BASELINES[family]})
    shutil.copy(out / "compare.png", RESULTS / f"{family}.png")
    publish(out)


def with_one_layer(family: str) -> None:
    """The paper's size may not suit so short a training, least of all a recurrent network's."""
    out = Path("runs/backbones", f"{family}_one_layer")
    vary = {"model.backbone": BACKBONES[::-1], "train.batch_size": [4, 32]}
    dpt.compare(family, vary, out, 1, SECONDS, SHARED | {"model.layers": 1, "eval.agents": []})
    publish(out)


def publish(out: Path) -> None:
    lines = (out / "table.md").read_text().splitlines()
    fill(PAGE, out.name, "\n".join(line for line in lines if line.startswith("|")))


if __name__ == "__main__":
    for family in chosen_parts(__doc__, list(BASELINES)):
        at_their_defaults(family)
        with_one_layer(family)
