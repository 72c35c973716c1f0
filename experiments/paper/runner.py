"""Running experiments side by side, one core each. Repeating a call continues it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from data_gen.io.parallel import in_parallel
from dpt import commands
from dpt.config.recipe import Recipe
from dpt.evaluation.summary import Summary
from experiments.paper.plan import EVALUATIONS, Experiment


class Outcome(NamedTuple):
    merged: Summary
    by_seed: list[Summary]
    # The merged report's PNGs, by name.
    figures: dict[str, bytes]


class Runner:
    def __init__(self, experiments: Mapping[str, Experiment], seeds: int, work: Path) -> None:
        self.experiments, self.seeds, self.work = experiments, seeds, work

    def run(self) -> None:
        runs = [(name, seed) for name in self.experiments for seed in self.seeds_of(name)]
        recipes = [self.experiments[name].recipe(seed) for name, seed in runs]
        # Experiments on the same data share one copy of it.
        datasets = {self._data(recipe): recipe for recipe in recipes}
        jobs = [partial(_generate, recipe, folder) for folder, recipe in datasets.items()]
        list(in_parallel(jobs, None, "Datasets"))
        list(in_parallel([partial(self.run_one, *run) for run in runs], None, "Models"))

    def run_one(self, name: str, seed: int) -> None:
        import torch

        # Rounding, and so the weights, depend on the number of threads.
        torch.set_num_threads(1)
        experiment, folder = self.experiments[name], self.folder(name, seed)
        recipe = experiment.recipe(seed)
        with _logged(folder):
            commands.train(recipe, self._data(recipe), folder / "model")
            for label in experiment.evaluations:
                command, overrides = EVALUATIONS[label]
                if seed:
                    # The first seed has run the baselines on these same tasks.
                    overrides = overrides | {"eval.agents": [], "offline.agents": []}
                command(experiment.recipe(seed, overrides), folder / label, folder / "model")

    def outcome(self, name: str, evaluation: str) -> Outcome:
        folders = [self.folder(name, seed) / evaluation for seed in self.seeds_of(name)]
        by_seed = [json.loads((folder / "summary.json").read_text()) for folder in folders]
        with TemporaryDirectory() as scratch:
            merged = commands.report(folders, scratch)
            figures = {path.stem: path.read_bytes() for path in Path(scratch).glob("*.png")}
        return Outcome(merged, by_seed, figures)

    def seeds_of(self, name: str) -> range:
        return range(self.seeds if self.experiments[name].headline else 1)

    def folder(self, name: str, seed: int) -> Path:
        return self.work / name / f"seed{seed}"

    def _data(self, recipe: Recipe) -> Path:
        settings = json.dumps(recipe.settings("data"), sort_keys=True).encode()
        return (
            self.work / "data" / f"{recipe.family}-{hashlib.sha256(settings).hexdigest()[:8]}"
        )


def _generate(recipe: Recipe, folder: Path) -> None:
    with _logged(folder):
        commands.generate(recipe, folder)


@contextmanager
def _logged(folder: Path) -> Iterator[None]:
    """Send progress bars to a file beside the folder, as several run at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".log").open("a", encoding="utf-8") as log, redirect_stderr(log):
        yield
