"""Offline and shift studies: one comparison for each source of contexts, or each shift."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from data_gen.demonstrations import as_player
from dpt.config.families import task_settings
from dpt.config.recipe import Recipe
from dpt.config.settings import COLDEST
from dpt.config.shifts import Shift
from dpt.evaluation.comparison import online_tasks, protocol, tune_model, tune_on
from dpt.evaluation.contenders import (
    Contender,
    baseline_contenders,
    entries,
    model_contenders,
    play,
)
from dpt.evaluation.offline import OfflineTaskSet
from dpt.evaluation.results import Entry, Results, case_path
from dpt.model.folder import CheckpointRecord
from dpt.runtime.jobs import JobStore

Cases = Mapping[str, Callable[[], Results]]


def offline_tasks(recipe: Recipe) -> dict[str, OfflineTaskSet]:
    """Return a task set per source. One with a list of values is a source for each."""
    shared, task_sets = vars(replace(online_tasks(recipe), tasks=recipe.offline.tasks)), {}
    for label in recipe.offline.sources:
        choice = recipe.agents[label]
        for candidate in choice.candidates:
            values = [f"{key}={value}" for key, value in choice.open_values(candidate).items()]
            task_sets[", ".join([label, *values])] = OfflineTaskSet(
                **shared, source=as_player(candidate), sizes=recipe.offline.sizes
            )
    return task_sets


def offline_cases(recipe: Recipe, record: CheckpointRecord | None, store: JobStore) -> Cases:
    def run(task_set: OfflineTaskSet, own: JobStore) -> Results:
        # The paper's offline protocol plays the likeliest action.
        coldest = replace(recipe, eval=replace(recipe.eval, temperature=COLDEST))
        contenders = model_contenders(coldest, record, task_set, None)
        tuned = tune_on(recipe, recipe.offline.agents, task_set, own)
        contenders += baseline_contenders(recipe, tuned, task_set)
        described = protocol(recipe, recipe.task.problem(1))
        sources = {
            label: recipe.agents[label].settings(tuned=False)
            for label in recipe.offline.sources
        }
        return Results(
            described | {"sizes": task_set.sizes, "sources": sources}, _played(contenders, own)
        )

    task_sets = enumerate(offline_tasks(recipe).items())
    return {
        name: partial(run, task_set, store.within(str(i))) for i, (name, task_set) in task_sets
    }


def shift_cases(
    recipe: Recipe, record: CheckpointRecord | None, shifts: Sequence[Shift], store: JobStore
) -> Cases:
    """Baselines are as misled as the model: their priors and tuning are the recipe's."""
    usual = online_tasks(recipe)
    tuned = cache(partial(tune_on, recipe, recipe.eval.agents, usual, store))
    tuning = cache(partial(tune_model, recipe, record, usual, store))

    def run(shift: Shift, own: JobStore) -> Results:
        task_set = replace(usual, family=shift.task, problem=shift.believed)
        contenders = model_contenders(recipe, record, task_set, tuning())
        contenders += baseline_contenders(recipe, tuned(), task_set)
        described = protocol(recipe, shift.believed)
        task = task_settings(shift.family, shift.task)
        return Results(
            described | {"task": task, "assumed": described["task"]}, _played(contenders, own)
        )

    return {s.name: partial(run, s, store.within(str(i))) for i, s in enumerate(shifts)}


def run_study(study: str, cases: Cases, out: Path) -> None:
    """Write the results of each case that `out` lacks."""
    for index, (name, run) in enumerate(cases.items()):
        if not case_path(out, index).exists():
            results = run()
            place = {"study": study, "case": name, "cases": len(cases)}
            Results(results.protocol | place, results.entries).write(case_path(out, index))


def _played(contenders: Sequence[Contender], store: JobStore) -> list[Entry]:
    play(contenders, store)
    found = entries(contenders, store)
    assert found, "a study has no other processes"
    return found
