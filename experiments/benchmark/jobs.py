"""Whole commands, from a fresh process and an empty folder."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from dpt.reporting.table import with_error
from experiments.benchmark.steps import PAPER_BATCH, plain_stepper, step_seconds
from experiments.benchmark.timing import command

# 300 epochs of 80,000 contexts.
PAPER_STEPS = 300 * 80_000 // PAPER_BATCH
# A short `dpt run river`, along each axis that is then made ten times as long.
AXES = {
    "data.tasks": 4000,
    "train.steps": 150,
    "train.batch_size": 128,
    "eval.tasks": 500,
    "eval.episodes": 50,
}


class Run(NamedTuple):
    generating: float
    training: float
    evaluating: float
    gigabytes: float
    agents: dict[str, Any]

    @property
    def seconds(self) -> float:
        return self.generating + self.training + self.evaluating

    def regret_beside(self, sampler: str) -> list[str]:
        model, exact = (self.agents[agent]["regret"] for agent in ("dpt", sampler))
        ratio = f"{model['mean'] / exact['mean']:.2f}"
        return ["Its regret", with_error(model), f"{with_error(exact)}, `{sampler}`", ratio]


def timed_run(recipe: str, *flags: str) -> Run:
    with TemporaryDirectory() as scratch:
        out = Path(scratch)
        cost = command("run", recipe, *flags, "--out", out)
        generated, trained = ((out / d / "run.json").stat().st_mtime for d in ("model", "eval"))
        stages = (
            generated - cost.began,
            trained - generated,
            cost.began + cost.seconds - trained,
        )
        agents = json.loads((out / "eval/summary.json").read_text())["agents"]
    return Run(*stages, cost.gigabytes, agents)


def demo() -> Iterator[list[str]]:
    run = timed_run("river")
    stages = "{:.0f} generating, {:.0f} training, {:.0f} evaluating".format(*run[:3])
    yield ["`make demo`", f"{run.seconds:.0f} s ({stages}), {run.gigabytes:.1f} GB", "", ""]
    yield run.regret_beside("psrl_true_prior")


def to_model() -> Iterator[list[str]]:
    """The paper's time is extrapolated from its model's fastest step, with no data to load."""
    run = timed_run(
        "gaussian_bandit", "--eval.agents=[thompson]", "--eval.tune_temperature=false"
    )
    ours, step = run.generating + run.training, plain_stepper()
    paper = PAPER_STEPS * min(step_seconds(step, 1) for _ in range(3))
    yield [
        "`gaussian_bandit`, from nothing to a model",
        f"{ours:.0f} s",
        f"{paper / 86_400:.1f} days, the paper's recipe",
        f"1/{paper / ours:,.0f}",
    ]
    yield run.regret_beside("thompson")


def growth() -> Iterator[list[str]]:
    """Histories are as long as the evaluation, so `eval.episodes` lengthens both."""
    untuned = "--eval.agents=[psrl]", "--eval.tune_temperature=false"

    def run(sizes: dict[str, int]) -> Run:
        return timed_run("river", *untuned, *(f"--{key}={n}" for key, n in sizes.items()))

    usual = run(AXES)
    for key, size in AXES.items():
        grown = run(AXES | {key: 10 * size})
        yield [
            f"A short `dpt run river`, with `{key}={10 * size}`",
            f"{grown.seconds:.0f} s, {grown.gigabytes:.2f} GB",
            f"{usual.seconds:.0f} s, {usual.gigabytes:.2f} GB, with {size}",
            f"{grown.seconds / usual.seconds:.1f}× the time",
        ]
