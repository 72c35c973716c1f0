"""The short commands: `dpt act` as a process, and the others as Python functions."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import dpt
from experiments.benchmark.timing import Row, fastest, seconds, tenfold
from experiments.pretrain import FOLDER

BANDIT = FOLDER / "bernoulli_bandit"


def write_log(path: Path, pulls: int, noise: float | None = None) -> Path:
    rng = np.random.default_rng(0)
    arms = rng.permutation(pulls) % 5
    means = np.linspace(0.3, 0.7, 5)[arms]
    rewards = rng.binomial(1, means) if noise is None else rng.normal(means, noise)
    path.write_text("action,reward\n" + "".join(map("{},{}\n".format, arms, rewards)))
    return path


def write_totals(path: Path, arms: int) -> Path:
    wins = np.random.default_rng(0).binomial(5000, 0.04, arms)
    path.write_text(
        "arm,trials,successes\n" + "".join(f"v{a},5000,{n}\n" for a, n in enumerate(wins))
    )
    return path


def act() -> Iterator[Row]:
    def process(log: Path, *flags: object) -> float:
        line = [sys.executable, "-m", "dpt", "act", log, *map(str, flags)]
        return fastest(partial(subprocess.run, line, stdout=subprocess.DEVNULL, check=True), 2)

    with TemporaryDirectory() as scratch:
        log = partial(write_log, file := Path(scratch) / "log.csv")
        for name, noise, pulls in (
            ("bernoulli_bandit", None, 10),
            ("bernoulli_bandit", None, 10_000),
            ("gaussian_bandit", 0.3, 50),
            ("generalist", None, 100),
        ):
            yield tenfold(
                f"`dpt act --model {name}`, {{}} pulls",
                lambda n, name=name, noise=noise: process(
                    log(n, noise), "--model", FOLDER / name
                ),
                pulls,
            )
        yield tenfold(
            "`dpt act` on an A/B test's totals, {} arms",
            lambda arms: process(write_totals(file, arms), "--traffic=50000"),
            3,
        )


def functions() -> Iterator[Row]:
    """Imports and compiling are left out."""
    quick = {"workers": 1, "device": "cpu", "eval.tune_temperature": False}
    quick |= {"eval.agents": "thompson, ucb", "eval.episodes": 100, "eval.tasks": 200}
    with TemporaryDirectory() as scratch:
        paths = (Path(scratch) / str(number) for number in count())

        def timed(work: str, call: Callable[[int], Callable[[], object]], size: int) -> Row:
            call(size)()
            return tenfold(work, lambda n: seconds(call(n)), size)

        def sized(function: Callable, key: str, *models: Path) -> Callable:
            def call(size: int) -> Callable[[], object]:
                recipe = dpt.load_recipe("bernoulli_bandit", quick | {key: size})
                return partial(function, recipe, next(paths), *models)

            return call

        def batched(tests: int) -> Callable[[], object]:
            settings = {
                "task.batches": 10,
                "eval.episodes": 10_000,
                "eval.agents": "thompson, even",
            }
            recipe = dpt.load_recipe(
                "bernoulli_bandit", settings | {"eval.tasks": tests, "workers": 1}
            )
            return partial(dpt.evaluate, recipe, next(paths), "ab_test")

        def replay(pulls: int) -> Callable[[], object]:
            recipe, log = dpt.load_recipe("bernoulli_bandit", quick), next(paths)
            return partial(dpt.replay, recipe, write_log(log, pulls), next(paths), BANDIT)

        yield timed("`dpt.generate`, {} bandits", sized(dpt.generate, "data.tasks"), 2000)
        yield timed(
            "`dpt.evaluate`, {} bandits", sized(dpt.evaluate, "eval.tasks", BANDIT), 200
        )
        yield timed(
            "`dpt.offline`, {} bandits", sized(dpt.offline, "offline.tasks", BANDIT), 200
        )
        yield timed("`dpt.evaluate`, {} A/B tests of 10 batches", batched, 1000)
        yield timed("`dpt.replay`, a log of {} pulls", replay, 20_000)
        yield timed(
            "`dpt.act`, {} pulls",
            lambda n: partial(dpt.act, BANDIT, write_log(next(paths), n)),
            10,
        )
