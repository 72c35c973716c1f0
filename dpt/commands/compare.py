"""`dpt compare`: train and evaluate a recipe's variants, each with several seeds."""

import hashlib
import json
import logging
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

from baselines.errors import InputError
from data_gen.io import own_modules
from data_gen.io.defaults import MEMORY, in_full
from data_gen.io.jobs import Job, JobFolder
from data_gen.io.own_code import is_import_path
from data_gen.io.ownership import check_output, claim_output
from data_gen.io.parallel import in_parallel
from data_gen.io.storage import as_path
from dpt.commands.arguments import refuse_batches
from dpt.commands.checkpoints import read_checkpoints
from dpt.commands.claiming import claiming, refuse_sharing
from dpt.commands.evaluate import evaluate_into
from dpt.commands.generate import generate
from dpt.commands.own_inputs import rests_on_own_code
from dpt.commands.report import write_report
from dpt.commands.run import check_run, reads_dataset, run_settings
from dpt.commands.train import carry_out, prepare
from dpt.config.recipe import Recipe
from dpt.config.variants import Variant, Variants, read_variants
from dpt.evaluation.merging import MISFITS, merge
from dpt.evaluation.results import RESULTS, Results
from dpt.evaluation.summary import Summary
from dpt.model.folder import read_record
from dpt.runtime import memory
from dpt.runtime.threads import on_one_blas_thread

T = TypeVar("T")
# A worker's libraries, its model and its activations.
TRAINER_BYTES = 1e9
# A trial that measures a step's time lasts for this share of the training, or else so long.
TRIAL_SHARE = 0.1
LONGEST_TRIAL = 10


@on_one_blas_thread
def compare(
    source: str | Path,
    vary: Mapping[str, str | Sequence[Any]],
    out: str | Path,
    seeds: int = 1,
    seconds: float | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Summary:
    """Train every combination of the values in `vary`, and put them all in one table.

    `source` and `overrides` are as for `load_recipe`, since a setting's default may follow one
    that varies. With `seconds`, each variant trains for about that time. If `model.kind`
    varies, a method that does not fit the family is left out, with a note.
    """
    out = as_path(out, "out")
    if isinstance(source, Recipe):
        raise InputError(
            'compare loads its own recipes, as in compare("river", ..., overrides={})'
        )
    if not isinstance(seeds, Integral) or not 1 <= seeds <= 1000:
        raise InputError(f"seeds must be a whole number from 1 to 1,000, not {seeds}")
    if seconds is not None and not (isinstance(seconds, Real) and 0 < seconds < math.inf):
        raise InputError(f"seconds must be a positive number, not {seconds}")
    with own_modules.visiting(
        own_modules.folders_for(as_path(source, "a recipe's name or file"))
    ):
        variants = read_variants(source, overrides, vary, check=_check)
        for variant in variants.trained:
            if seconds and (effort := variant.recipe.model.effort) in variant.values:
                raise InputError(f"--seconds decides {effort}, so that cannot vary too")
        for name, cause in variants.misfits.items():
            logging.getLogger("dpt").warning("%s is left out: %s.", name, cause)
        return _compare(variants, out, int(seeds), seconds and float(seconds))


class Training(NamedTuple):
    """One seed of one variant. `dpt run` with its recipe would make the same model."""

    variant: Variant
    recipe: Recipe
    data: Path | None
    folder: Path

    @classmethod
    def of(cls, variant: Variant, number: int, out: Path) -> "Training":
        base = variant.recipe
        # Every seed meets the same test tasks.
        recipe = replace(
            base, seed=base.seed + number, eval=replace(base.eval, seed=base.eval_seed)
        )
        data = None
        if reads_dataset(recipe):
            # Variants that differ only in their model or its training get the same folder.
            made_with = in_full(recipe.settings("data")) | {"task": None}
            data = out / "data" / f"seed-{recipe.seed}-{_digest(made_with)}"
        return cls(variant, recipe, data, _folder(variant, out) / f"seed-{recipe.seed}")

    def with_train(self, **settings: Any) -> "Training":
        train = replace(self.recipe.train, **settings)
        given = (*self.recipe.given_train, *settings)
        return self._replace(recipe=replace(self.recipe, train=train, given_train=given))

    def with_effort(self, amount: float) -> "Training":
        """Give a value to the setting that decides how long its method trains."""
        recipe = self.recipe
        section, key = recipe.model.effort.split(".")
        if section == "train":
            return self.with_train(**{key: max(round(amount), 1)})
        sections = {
            **recipe.sections,
            section: replace(recipe.sections[section], **{key: amount}),
        }
        given = tuple(name for name in recipe.given_train if name != "steps")
        return self._replace(recipe=replace(recipe, sections=sections, given_train=given))


def _check(recipe: Recipe) -> None:
    refuse_sharing(recipe, "compare")
    refuse_batches(recipe, "compare")
    check_run(recipe)
    # Code that exists only in this process, as a notebook's does, keeps the work in it.
    settings = run_settings(recipe)
    rests_on_own_code(settings, recipe.task)
    for section in ("model", "train", "data"):
        for value in settings[section].values():
            if isinstance(value, str) and is_import_path(value):
                own_modules.current().note(value.rpartition(":")[0])


def _compare(planned: Variants, out: Path, seeds: int, seconds: float | None) -> Summary:
    variants = planned.trained
    first = variants[0].recipe
    # Variants and seeds are no part of it, so that a later call can add some.
    identity = first.settings("eval") | {"vary": planned.keys, "seconds": seconds}
    trainings = [Training.of(v, number, out) for number in range(seeds) for v in variants]
    claims = [(_folder(v, out), "compare", run_settings(v.recipe)) for v in variants]
    check_output(out, "compare", identity)
    for claim in claims:
        check_output(*claim)
    _keep_all(trainings, out)

    group = os.environ.get("WANDB_RUN_GROUP") or f"{first.family}-{_digest(str(out.resolve()))}"
    with claiming(first, out, "compare", identity), ExitStack() as held:
        for claim in claims:
            held.enter_context(claim_output(*claim))
        for data, recipe in {t.data: t.recipe for t in trainings if t.data}.items():
            generate(recipe, data)
        if first.eval.agents:
            with _environment(WANDB_RUN_GROUP=group):
                evaluate_into(first, out / "baselines", {}, reports=False)
        with _side_by_side(trainings) as (workers, on_threads):
            if seconds:
                trainings = _timed(trainings, seconds, out / "steps", on_threads)
            jobs = [partial(on_threads, _train_and_evaluate, t, group) for t in trainings]
            parts = list(in_parallel(jobs, workers, "Variants"))
        if first.eval.agents:
            parts.append(Results.read(out / "baselines" / RESULTS))
        results = merge(parts)
        if planned.misfits:
            results = replace(results, protocol=results.protocol | {MISFITS: planned.misfits})
        results.write(out / RESULTS)
        return write_report([results], out)


def _keep_all(trainings: Sequence[Training], out: Path) -> None:
    """Refuse to replace a finished table by one that lacks some of it."""
    if not (out / RESULTS).exists():
        return
    planned = {(training.variant.name, training.recipe.seed) for training in trainings}
    for entry in Results.read(out / RESULTS).entries:
        if entry.is_untuned_model and (entry.agent, entry.details["seed"]) not in planned:
            raise InputError(
                f"{out} holds a different run: it has seed {entry.details['seed']} of "
                f"{entry.agent}, and variants and seeds can only be added; choose another --out"
            )


@contextmanager
def _side_by_side(trainings: Sequence[Training]) -> Iterator[tuple[int, Callable[..., Any]]]:
    """Yield how many to run at once, and what calls a function on one, with its threads.

    Small models gain more from a process each than from threads.
    """
    import torch

    from dpt.runtime.devices import choose_device

    first = trainings[0].recipe
    threads = torch.get_num_threads()
    histories = 1e9 * max(training.recipe.train.memory or MEMORY for training in trainings)
    room = int(memory.free_memory() // (TRAINER_BYTES + histories))
    workers = max(min(first.workers or threads, len(trainings), room), 1)
    if choose_device(first.device).type != "cpu" or own_modules.current().is_local:
        workers = 1
    try:
        yield workers, partial(_on_threads, max(threads // workers, 1), workers > 1)
    finally:
        torch.set_num_threads(threads)


def _on_threads(
    threads: int, is_worker: bool, work: Callable[..., T], training: Training, *more: Any
) -> T:
    import torch

    torch.set_num_threads(threads)
    recipe = replace(training.recipe, workers=1) if is_worker else training.recipe
    with own_modules.visiting(recipe.folders):
        return work(training._replace(recipe=recipe), *more)


def _train_and_evaluate(training: Training, group: str) -> Results:
    variant, recipe, data, folder = training
    alone = replace(recipe, eval=replace(recipe.eval, agents=()))
    with _environment(WANDB_RUN_GROUP=group):
        carry_out(prepare(recipe, data), folder / "model")
        records = read_checkpoints(alone, {variant.name: folder / "model"})
        evaluate_into(alone, folder / "eval", records, reports=False)
    results = Results.read(folder / "eval" / RESULTS)
    marked = [
        replace(e, details=e.details | {"variant": variant.values}) for e in results.entries
    ]
    return Results(results.protocol, marked)


def _timed(
    trainings: Sequence[Training], seconds: float, folder: Path, on_threads: Callable[..., Any]
) -> list[Training]:
    """Time each variant's first seed, and give all of its seeds the same effort."""
    trials: dict[str, Job] = {}
    for training in trainings:
        trials.setdefault(
            _name(training.variant), partial(on_threads, _trial, training, seconds)
        )
    # One at a time, or the last to be timed would have the machine to itself.
    kept = JobFolder(folder, workers=1)
    kept.run(trials, "Timing")
    return [t.with_effort(float(kept.read(_name(t.variant)))) for t in trainings]


def _trial(training: Training, seconds: float) -> bytes:
    """Return the effort that fills `seconds`, by the trainer's own clock."""
    recipe = training.recipe
    enough = min(TRIAL_SHARE * seconds, LONGEST_TRIAL)
    is_in_steps = recipe.model.effort == "train.steps"
    # The steps of one unit of effort.
    schedule = recipe.model.plan(training.with_effort(1).recipe).schedule
    per_step = 1 / schedule.steps

    def in_whole_rounds(effort: float) -> float:
        """A round begins with its play, so a part of one would seem too slow."""
        if not is_in_steps:
            return effort
        round_steps = getattr(schedule, "round_steps", 1)
        # The loop makes one pass more than it has steps.
        return math.ceil((effort + 1) / round_steps) * round_steps - 1

    def seconds_of(effort: float) -> float:
        # What it validates at its end is not timed, so that may as well be short.
        short = training.with_effort(effort).with_train(validation_tasks=2)
        with TemporaryDirectory() as scratch, _environment(WANDB_MODE="disabled"):
            carry_out(prepare(short.recipe, short.data), Path(scratch))
            return read_record(Path(scratch)).training["seconds"]

    # The first trial only warms up, and guesses the length of the next.
    effort = in_whole_rounds(3 * per_step)
    taken = seconds_of(effort)
    while True:
        effort = in_whole_rounds(max(effort * enough / taken, 10 * per_step))
        taken = seconds_of(effort)
        if taken >= enough / 2:
            return str(effort * seconds / taken).encode()


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _folder(variant: Variant, out: Path) -> Path:
    return out / "variants" / _name(variant)


def _name(variant: Variant) -> str:
    """A value may hold any character, and a file system may ignore letter case."""
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', variant.name)[:40]}-{_digest(variant.name)}"


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:8]
