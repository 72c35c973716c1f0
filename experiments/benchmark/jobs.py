"""Whole commands, from a fresh process and an empty folder."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from dpt.reporting.table import with_error
from experiments.benchmark.loops import paper_gpt2
from experiments.benchmark.timing import PAGE, command, publish, seconds
from experiments.pretrain import RECIPES

# 300 epochs of 80,000 contexts, in the paper's batches.
PAPER_BATCH, PAPER_STEPS = 64, 300 * 80_000 // 64


class Run(NamedTuple):
    generating: float
    training: float
    evaluating: float
    gigabytes: float
    agents: dict[str, Any]

    @property
    def to_model(self) -> float:
        return self.generating + self.training


def timed_run(recipe: object) -> Run:
    with TemporaryDirectory() as scratch:
        out = Path(scratch)
        cost = command("run", recipe, "--out", out)
        generated, trained = ((out / d / "run.json").stat().st_mtime for d in ("model", "eval"))
        stages = (
            generated - cost.began,
            trained - generated,
            cost.began + cost.seconds - trained,
        )
        agents = json.loads((out / "eval/summary.json").read_text())["agents"]
    return Run(*stages, cost.gigabytes, agents)


def paper_seconds() -> float:
    """Extrapolate from the fastest of several steps, with no data to load."""
    body, tokens = paper_gpt2(500), torch.randn(PAPER_BATCH, 501, 32)
    optimizer = torch.optim.AdamW(body.parameters())

    def step() -> None:
        optimizer.zero_grad()
        body(inputs_embeds=tokens).last_hidden_state.square().mean().backward()
        optimizer.step()

    return PAPER_STEPS * min(seconds(step) for _ in range(6))


def recipes() -> None:
    runs = {
        "`river`": (timed_run("river"), "psrl_true_prior"),
        "`river`, as shipped": (timed_run(RECIPES["river"]), "psrl_true_prior"),
        "`gaussian_bandit`": (timed_run("gaussian_bandit"), "thompson"),
    }
    rows = []
    for name, (run, sampler) in runs.items():
        model, exact = (run.agents[agent]["regret"] for agent in ("dpt", sampler))
        regret = f"{with_error(model)} ({model['mean'] / exact['mean'] - 1:+.1%})"
        share = f"{run.evaluating / run.training:.2f}"
        rows.append(
            [name, *(f"{s:.0f} s" for s in run[:3]), share, f"{run.gigabytes:.1f} GB", regret]
        )
    header = ["Recipe", "Generating", "Training", "Evaluating", "Evaluating ÷ training"]
    publish(
        PAGE, "recipes", [*header, "Peak memory", "Regret (against the exact sampler)"], rows
    )

    (river, _), (longer, _), (bandit, _) = runs.values()
    paper = paper_seconds()
    rows = [
        [
            "`river`",
            f"{river.to_model:.0f} s",
            f"{longer.to_model:.0f} s, as shipped",
            f"{river.to_model / longer.to_model:.2f}",
        ],
        [
            "`gaussian_bandit`",
            f"{bandit.to_model:.0f} s",
            f"{paper / 86_400:.1f} days, the paper's",
            f"1/{paper / bandit.to_model:,.0f}",
        ],
    ]
    publish(PAGE, "to_model", ["Recipe", "From nothing to a model", "Beside", "Ratio"], rows)


def generation() -> None:
    rows = []
    for tasks in (20_000, 100_000):
        with TemporaryDirectory() as out:
            one, two = (
                command(
                    "generate",
                    "river",
                    f"--data.tasks={tasks}",
                    f"--workers={n}",
                    "--out",
                    f"{out}/{n}",
                ).seconds
                for n in (1, 2)
            )
        rows.append([f"{tasks:,}", f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}×"])
    publish(PAGE, "generation", ["Tasks", "One core", "Two", "Ratio"], rows)


def growth() -> None:
    """Training is cut short, after it has moved through several windows."""
    flags = ["--train.steps=900", "--eval.agents=[psrl,mbie_eb]", "--agents.mbie_eb.bonus=0.3"]
    changes = ["data.tasks=200000", "eval.tasks=10000", "eval.episodes=500"]
    with TemporaryDirectory() as out:
        usual, *grown = (
            command("run", "river", *flags, f"--{change}", "--out", f"{out}/{number}")
            for number, change in enumerate(["seed=0", *changes])
        )
    rows = [
        [
            name,
            f"{cost.seconds:.0f} s ({cost.seconds / usual.seconds:.1f}×)",
            f"{cost.gigabytes:.2f} GB ({cost.gigabytes / usual.gigabytes - 1:+.0%})",
        ]
        for name, cost in zip(
            ["None", *(f"`{c}`" for c in changes)], [usual, *grown], strict=True
        )
    ]
    publish(PAGE, "growth", ["Ten times the default", "Time", "Peak memory"], rows)
