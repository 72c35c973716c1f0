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
from dpt.evaluation.comparison import (
    baseline_entries,
    model_entries,
    online_arena,
    protocol,
    tune_on,
)
from dpt.evaluation.offline import OfflineArena
from dpt.evaluation.results import Results, case_path
from dpt.model.folder import CheckpointRecord

Cases = Mapping[str, Callable[[], Results]]


def offline_arenas(recipe: Recipe) -> dict[str, OfflineArena]:
    """Return an arena per source. One with a list of values is a source for each."""
    shared, arenas = vars(replace(online_arena(recipe), tasks=recipe.offline.tasks)), {}
    for label in recipe.offline.sources:
        choice = recipe.agents[label]
        for candidate in choice.candidates:
            values = [f"{key}={value}" for key, value in choice.open_values(candidate).items()]
            arenas[", ".join([label, *values])] = OfflineArena(
                **shared, source=as_player(candidate), sizes=recipe.offline.sizes
            )
    return arenas


def offline_cases(recipe: Recipe, record: CheckpointRecord | None) -> Cases:
    def run(arena: OfflineArena) -> Results:
        # The paper's offline protocol plays the likeliest action.
        entries = model_entries(recipe, record, arena, COLDEST)
        entries += baseline_entries(
            recipe, tune_on(recipe, recipe.offline.agents, arena), arena
        )
        described = protocol(recipe, recipe.task.problem(1))
        sources = {label: recipe.agents[label].settings() for label in recipe.offline.sources}
        return Results(described | {"sizes": arena.sizes, "sources": sources}, entries)

    return {name: partial(run, arena) for name, arena in offline_arenas(recipe).items()}


def shift_cases(
    recipe: Recipe, record: CheckpointRecord | None, shifts: Sequence[Shift]
) -> Cases:
    """Baselines are as misled as the model: their priors and tuning are the recipe's."""
    usual = online_arena(recipe)
    tuned = cache(partial(tune_on, recipe, recipe.eval.agents, usual))

    def run(shift: Shift) -> Results:
        arena = replace(usual, family=shift.task, problem=shift.believed)
        entries = model_entries(recipe, record, arena, recipe.eval.temperature)
        entries += baseline_entries(recipe, tuned(), arena)
        described = protocol(recipe, shift.believed)
        task = task_settings(shift.family, shift.task)
        return Results(described | {"task": task, "assumed": described["task"]}, entries)

    return {shift.name: partial(run, shift) for shift in shifts}


def run_study(study: str, cases: Cases, out: Path) -> None:
    """Write the results of each case that `out` lacks."""
    for index, (name, run) in enumerate(cases.items()):
        if not case_path(out, index).exists():
            results = run()
            place = {"study": study, "case": name, "cases": len(cases)}
            Results(results.protocol | place, results.entries).write(case_path(out, index))
