"""Episodes to solve Deep Sea, by bsuite's rule."""

import json
import math
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from baselines.protocol import AgentFactory, Transition
from baselines.registry import AGENTS
from data_gen.io.parallel import in_parallel
from data_gen.tasks.deep_sea import DeepSea
from dpt import commands
from dpt.evaluation.scoring import TaskSet
from dpt.evaluation.statistics import estimate
from dpt.model.checkpoint import load_agent
from dpt.reporting.table import with_error
from experiments.deep.waiting import (
    PAGE,
    RESULTS,
    SEEDS,
    WORK,
    Waits,
    kept,
    listed,
    median,
    steps_until,
)
from experiments.pages import fill, markdown_table
from experiments.pretrain import FOLDER, ship

SIZES = (6, 10, 14, 20)
# The most episodes that each method gets. bsuite allows 10,000.
LIMITS = {
    "dpt": 3000,
    "psrl_true_prior": 3000,
    "lsvi_ucb": 3000,
    "bootstrapped_dqn": 3000,
    "count_dqn": 3000,
    "dqn": 10_000,
    "psrl": 10_000,
    "bayesian_dqn": 3000,
    "simhash_dqn": 3000,
    "pseudo_count_dqn": 3000,
    "prediction_gain_dqn": 3000,
}


def episodes_to_solve(build: AgentFactory, size: int, limit: int, runs: int = SEEDS) -> Waits:
    """The first episode by which fewer than 90% have left the diagonal."""
    family, good = DeepSea(horizon=size), np.zeros(runs, int)

    def solved(time: int, transition: Transition) -> np.ndarray:
        good[:] += transition.reward > 0.5
        return transition.terminated & (10 * good > time // size + 1)

    steps = steps_until(TaskSet(family, family.problem(limit), 0, "test", runs), build, solved)
    return [n and n // size for n in steps]


def pretrained(size: int) -> Path:
    work = WORK / f"dpt_{size}"
    recipe = commands.load_recipe(
        "deep_sea", {"task.horizon": size, "workers": 1, "device": "cpu"}
    )
    commands.generate(recipe, work / "data")
    commands.train(recipe, work / "data", work / "model")
    return work / "model"


def _measure(method: str, size: int, runs: int = SEEDS) -> Waits:
    def measure() -> Waits:
        build = load_agent(pretrained(size)) if method == "dpt" else AGENTS[method]().build
        return episodes_to_solve(build, size, LIMITS[method], runs)

    return kept(f"sea/{method}_{size}_{runs}", measure)


def _ladder(method: str) -> dict[int, Waits]:
    """A method that mostly fails at a size goes no further, except for ε-greedy at 20."""
    found = {}
    for size in SIZES:
        found[size] = _measure(method, size)
        if median(found[size]) == math.inf:
            break
    return found | ({20: _measure(method, 20)} if method == "dqn" else {})


def sizes() -> None:
    jobs = [partial(_ladder, method) for method in LIMITS]
    found = dict(zip(LIMITS, in_parallel(jobs, None, "Methods"), strict=True))
    found = dict(
        sorted(found.items(), key=lambda m: [median(m[1].get(n, [None])) for n in SIZES[::-1]])
    )
    (RESULTS / "deep_sea.json").write_text(json.dumps(found) + "\n")
    rows = [
        [f"`{name}`", *(listed(waits[n]) if n in waits else "not run" for n in SIZES)]
        for name, waits in found.items()
    ]
    fill(PAGE, "sizes", markdown_table(["Method", *(f"N = {n}" for n in SIZES)], rows))
    _draw(found)


def prior() -> None:
    rows = []
    for method in ("dpt", "psrl_true_prior", "psrl"):
        waits = np.array(_measure(method, 10, runs=200), float)
        rows.append([f"`{method}`", with_error(estimate(waits)), f"{waits.max():.0f}"])
    fill(PAGE, "prior", markdown_table(["Agent", "Episodes to solve", "Most"], rows))
    ship(pretrained(10), FOLDER / "deep_sea")


def _draw(found: dict[str, dict[int, Waits]]) -> None:
    figure = Figure(figsize=(8.5, 5), layout="constrained")
    axes = figure.subplots()
    axes.plot(SIZES, 2.0 ** np.array(SIZES), ":", color="grey", label="2ᴺ")
    for index, (name, by_size) in reversed(list(enumerate(found.items()))):
        style = {"color": f"C{index}" if index < 10 else "black"}
        middles = np.array([median(waits) for waits in by_size.values()])
        run, failed = np.array(list(by_size)), np.isinf(middles)
        axes.plot(run[~failed], middles[~failed], marker="osD"[index % 3], label=name, **style)
        axes.plot(
            run[failed] + (index - 8) / 8, [LIMITS[name]] * failed.sum(), "x", ms=9, **style
        )
    axes.set(yscale="log", ylim=(1, 20_000), xticks=SIZES, xlabel="Size N")
    axes.set(
        ylabel="Episodes to solve, median of five runs",
        title="Deep Sea (×: unsolved at that limit)",
    )
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(RESULTS / "deep_sea.png", dpi=130)
