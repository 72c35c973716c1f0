"""`run`, `train` and `eval`, for a task that is decided in batches."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from baselines.batched.beliefs import PerArm, PerTask, Prior
from baselines.batched.rules import FINEST, FITTED
from baselines.errors import InputError
from data_gen.batch_rollout import CURVE
from data_gen.io.jobs import JobFolder
from data_gen.io.storage import CODE_VERSION
from data_gen.seeding import stream
from data_gen.tasks.ab_tests import ABTests
from data_gen.tasks.past_tests import PastTests
from dpt.commands.checkpoints import Models
from dpt.commands.claiming import claiming, refuse_sharing
from dpt.commands.results_folder import fill_folder, write_results
from dpt.config.batching import BatchSchedule
from dpt.config.names import check_names
from dpt.config.planning_networks import EXPLORER
from dpt.config.recipe import Recipe
from dpt.evaluation.batched import BatchSet, baseline_job, score_all, scoring_job
from dpt.evaluation.results import Results
from dpt.evaluation.summary import Summary
from dpt.model.batch_explorer import RECORD, BatchExplorer
from dpt.model.shipped import find_batch_explorer
from dpt.runtime.resume import RESUME

# A prior is fitted to the latest so many tests. A family gives so many tasks to learn from.
FITTED_TESTS, FAMILY_TASKS = 3000, 20_000
# The share of training's steps whose arms, or whose batches, are not like the recipe's.
UNUSUAL = 0.12


class Experience:
    """The tests that a recipe learns from, and those that it is scored on."""

    def __init__(self, recipe: Recipe) -> None:
        refuse_sharing(recipe, "a run in batches")
        assert recipe.batching
        task, sizes, self.batching = recipe.task, recipe.eval, recipe.batching
        if isinstance(task, PastTests):
            self.earlier = tuning = (split := task.split())[0]
            later = split[1]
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
        common = self.batching, sizes.episodes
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
        tests, like = self.earlier, rng.integers(len(self.earlier.arms))
        arms, pulls = tests.arms[like], self.test.episodes or tests.traffic[like]
        if self.replays and rng.random() < 0.4:
            pulls = min(pulls, tests.smallest[like])
        batches = int(self.batching.count(np.array(pulls, float)))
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
    check_names([EXPLORER], recipe.eval.agents)
    with claiming(recipe, out, "run", recipe.settings("eval")):
        train_batched(recipe, out / EXPLORER, experience)
        return evaluate_batched(recipe, out / "eval", out / EXPLORER, experience)


def train_batched(recipe: Recipe, out: Path, experience: Experience | None = None) -> None:
    experience = experience or Experience(recipe)
    batches = np.mean(experience.batching.count(experience.validation.pulls))
    assert recipe.explorer
    schedule = BatchSchedule.of(recipe.explorer, batches)
    settings = recipe.settings() | {
        EXPLORER: asdict(schedule) | {"episodes": recipe.eval.episodes}
    }
    with claiming(recipe, out, "train", settings):
        if (out / RESUME).exists() or not (out / RECORD).exists():
            from dpt.training.batch_exploring import train_batch_explorer

            train_batch_explorer(experience.prior, experience.draw, schedule, settings, out)


def evaluate_batched(
    recipe: Recipe, out: Path, model: Models, experience: Experience | None = None
) -> Summary | None:
    given = model if isinstance(model, Mapping) else {EXPLORER: model} if model else {}
    models = {name: _explorer_for(recipe, folder) for name, folder in given.items()}
    check_names(list(models), recipe.eval.agents)
    if not models and not recipe.eval.agents:
        raise InputError("nothing to evaluate: eval.agents is empty and there is no --model")
    play = partial(_play, recipe, experience or Experience(recipe), models)
    identity = " ".join(f"{name}={each.fingerprint}" for name, each in models.items())
    return fill_folder(
        recipe, out, "eval", recipe.settings("eval"), {}, play, explorers=identity
    )


def _explorer_for(recipe: Recipe, folder: str | Path) -> BatchExplorer:
    if not (explorer := find_batch_explorer(folder)):
        raise InputError(f"{folder} is not an explorer that was trained on batches")
    return explorer.for_outcomes(recipe.task.problem().binary_rewards)


def _play(
    recipe: Recipe,
    experience: Experience,
    models: dict[str, BatchExplorer],
    out: Path,
    jobs: JobFolder,
) -> None:
    from dpt.evaluation.predictive import predictive_check

    prior, test, agents = experience.prior, experience.test, {}
    common = {"updates": "every batch", "code_version": CODE_VERSION}
    for name, model in models.items():
        definition = {key: value for key, value in model.recipe.items() if key != "seed"}
        details = {"checkpoint": model.fingerprint, "seed": model.recipe["seed"]}
        details |= {
            "prior": "fitted" if model.prior == prior else "its own",
            "training": model.training,
        }
        agents[name] = (
            partial(scoring_job, model.agent, record={}),
            definition,
            details | common,
        )
    for label in recipe.eval.agents:
        choice = recipe.agents[label]
        generic = "Beta(1, 1)" if prior.is_binary else "flat"
        details = {"prior": "fitted" if choice.kind.endswith(FITTED) else generic}
        definition = choice.settings() | {
            "tuning_tasks": recipe.eval.tuning_tasks * bool(choice.open)
        }
        job = partial(baseline_job, choice, prior, experience.validation)
        agents[label] = job, definition, details | common
    entries = score_all(agents, test, experience.replays, jobs)
    pulls = round(test.pulls.mean())
    protocol = {
        "task": recipe.settings()["task"],
        "spaces": asdict(recipe.task.problem().spaces),
        "episodes": pulls,
        "steps": pulls,
        "epsilons": recipe.eval.epsilons,
        "curve_episodes": np.ceil(CURVE * pulls).astype(int).tolist(),
        "batches": {
            "own_traffic": not test.episodes,
            "repeats": test.repeats,
            "prior": prior._asdict(),
            "check": predictive_check(prior, test.tests),
        },
    }
    write_results(recipe, Results(protocol, entries), out)
