"""`run`, `train` and `eval`, for a task that is decided in batches."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from baselines.batched.beliefs import PerArm, PerTask, Prior
from baselines.batched.rules import FINEST
from data_gen.io.jobs import JobFolder
from data_gen.seeding import stream
from data_gen.tasks.ab_tests import ABTests
from data_gen.tasks.past_tests import PastTests
from dpt.commands.checkpoints import Models, check_rows
from dpt.commands.claiming import claiming, refuse_sharing
from dpt.commands.results_folder import fill_folder, write_results
from dpt.config.batching import BatchSchedule
from dpt.config.recipe import Recipe
from dpt.evaluation.batched import BatchSet, Entrant, rule_entrant, score, score_all
from dpt.evaluation.results import Results
from dpt.evaluation.summary import Summary
from dpt.methods.ab_explorer.network import RECORD, BatchExplorer
from dpt.methods.registry import COMPANION
from dpt.model.finding import find_batch_explorer
from dpt.model.lineage import without_seeds
from dpt.runtime.resume import RESUME

# A prior is fitted to the latest so many tests. A family gives so many tasks to learn from.
FITTED_TESTS = 3000
FAMILY_TASKS = 20_000
# The share of training's steps whose arms, or whose batches, are not like the recipe's.
UNUSUAL = 0.12


class Experience:
    """The tests that a recipe learns from, and those that it is scored on."""

    def __init__(self, recipe: Recipe) -> None:
        refuse_sharing(recipe, "a run in batches")
        assert recipe.batching
        task = recipe.task
        sizes = recipe.eval
        if isinstance(task, PastTests):
            self.earlier, later = task.split()
            tuning = self.earlier
        else:
            counts: Any = {
                "train": FAMILY_TASKS,
                "validation": sizes.tuning_tasks,
                "test": sizes.tasks,
            }
            self.earlier, tuning, later = (
                ABTests.drawn(task, split, count, stream(recipe.eval_seed, split, "batches"))
                for split, count in counts.items()
            )
        self.is_past = isinstance(task, PastTests)
        # Only a count of successes holds the real outcomes.
        self.replays = self.is_past and later.rows.variances is None
        common = recipe.batching, sizes.episodes
        self.test = BatchSet(later, *common, sizes.tasks, recipe.eval_seed, ("test",))
        self.validation = replace(
            self.test, tests=tuning, runs=sizes.tuning_tasks, purpose=("validation",)
        )

    @cached_property
    def prior(self) -> Prior:
        from baselines.batched.fitting import fit_prior

        # A family's means are exact, so fewer say as much.
        tests = self.earlier.take(slice(-FITTED_TESTS // (1 if self.is_past else 6), None))
        return fit_prior([tests.group(alike).totals for alike in tests.alike()])

    def draw(self, size: int, rng: np.random.Generator) -> tuple[PerArm, PerTask, int]:
        """Draw tasks for a step of training, with the shape of one earlier test."""
        tests = self.earlier
        like = rng.integers(len(self.earlier.arms))
        arms = tests.arms[like]
        pulls = self.test.episodes or tests.traffic[like]
        if self.replays and rng.random() < 0.4:
            pulls = min(pulls, tests.smallest[like])
        batches = int(self.test.batching.count(np.array(pulls, float)))
        # It will also be asked about other tests than these.
        if rng.random() < UNUSUAL:
            batches = round(FINEST ** rng.random())
        if rng.random() < UNUSUAL:
            arms = round(2 * 25 ** rng.random())
        elif not self.is_past:
            group = tests.group(rng.integers(len(tests.arms), size=size // arms + 1))
            return group.means / (1 if group.noise is None else group.noise), pulls, batches
        return self.prior.sample(arms, size // arms + 1, rng), pulls, batches


def run_batched(recipe: Recipe, out: Path) -> Summary | None:
    """A DPT chooses one pull at a time, so only an explorer is trained."""
    experience = Experience(recipe)
    check_rows(recipe, [COMPANION])
    with claiming(recipe, out, "run", recipe.settings("eval")):
        train_batched(recipe, out / COMPANION, experience)
        return evaluate_batched(recipe, out / "eval", out / COMPANION, experience)


def train_batched(recipe: Recipe, out: Path, experience: Experience | None = None) -> None:
    experience = experience or Experience(recipe)
    batches = np.mean(experience.test.batching.count(experience.validation.pulls))
    schedule = BatchSchedule.of(recipe.sections[COMPANION], batches)
    settings = recipe.settings() | {
        COMPANION: asdict(schedule) | {"episodes": recipe.eval.episodes}
    }
    with claiming(recipe, out, "train", settings):
        if (out / RESUME).exists() or not (out / RECORD).exists():
            from dpt.methods.ab_explorer.training import train_batch_explorer

            train_batch_explorer(experience.prior, experience.draw, schedule, settings, out)


def evaluate_batched(
    recipe: Recipe, out: Path, model: Models, experience: Experience | None = None
) -> Summary | None:
    given = model if isinstance(model, Mapping) else {COMPANION: model} if model else {}
    is_binary = recipe.task.problem().binary_rewards
    models = {name: find_batch_explorer(f).for_outcomes(is_binary) for name, f in given.items()}
    check_rows(recipe, list(models))
    play = partial(_play, recipe, experience or Experience(recipe), models)
    identity = " ".join(f"{name}={each.fingerprint}" for name, each in models.items())
    return fill_folder(
        recipe, out, "eval", recipe.settings("eval"), {}, play, explorers=identity
    )


def _play(
    recipe: Recipe,
    experience: Experience,
    models: dict[str, BatchExplorer],
    out: Path,
    jobs: JobFolder,
) -> None:
    prior = experience.prior
    test = experience.test
    entrants = [_entrant(name, model, prior) for name, model in models.items()]
    for label in recipe.eval.agents:
        entrants.append(rule_entrant(recipe.agents[label], prior, experience.validation))
    entries = score_all(entrants, test, experience.replays, jobs)
    protocol = {
        "task": recipe.settings()["task"],
        "spaces": asdict(recipe.task.problem().spaces),
    }
    write_results(recipe, Results(protocol | test.protocol(prior), entries), out)


def _entrant(name: str, model: BatchExplorer, prior: Prior) -> Entrant:
    details = {
        "checkpoint": model.fingerprint,
        "seed": model.recipe["seed"],
        "prior": "fitted" if model.prior == prior else "its own",
        "training": model.training,
    }
    return Entrant(name, without_seeds(model.recipe), details, partial(score, model.agent))
