"""Rebuild experiments/methods/README.md, with one `dpt compare` for each table.

Work is kept in runs/methods, so the same command continues a stopped run.
"""

import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch

import dpt
from experiments.pages import chosen_parts, fill, markdown_table

PAGE = "experiments/methods/README.md"
RESULTS = Path(__file__).parent / "results"
SHARED = {"workers": 1, "device": "cpu", "train.validation_tasks": 2}


class Comparison(NamedTuple):
    kinds: str
    seeds: int
    seconds: float
    settings: dict[str, Any]


COMPARISONS = {
    "bernoulli_bandit": Comparison(
        kinds="dpt,ad,rl2,explorer",
        seeds=3,
        seconds=8,
        settings={
            "data.tasks": 8000,
            "eval.tasks": 500,
            "eval.tuning_tasks": 200,
            "eval.agents": "thompson, gittins, random",
        },
    ),
    "key_to_door": Comparison(
        kinds="dpt,ad,rl2",
        seeds=1,
        seconds=40,
        settings={
            "data.tasks": 2000,
            "eval.episodes": 8,
            "eval.tasks": 200,
            "eval.tune_temperature": False,
            "eval.agents": "psrl_true_prior, psrl_each_step, random",
        },
    ),
}


def compare(family: str) -> None:
    kinds, seeds, seconds, settings = COMPARISONS[family]
    out = Path("runs/methods", family)
    # One thread's CPU time is what a wall clock would show on an idle machine.
    torch.set_num_threads(1)
    with mock.patch("time.perf_counter", time.process_time):
        report = dpt.compare(
            family, {"model.kind": kinds}, out, seeds, seconds, SHARED | settings
        )
    header, rows = report.sections()[0].tables[0]
    shown = header.index("Prior")
    fill(PAGE, family, markdown_table(header[:shown], [row[:shown] for row in rows]))
    shutil.copy(out / "compare.png", RESULTS / f"{family}.png")


if __name__ == "__main__":
    for family in chosen_parts(__doc__, list(COMPARISONS)):
        compare(family)
