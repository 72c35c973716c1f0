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
from dpt.evaluation.comparison import online_arena, protocol, tune_model, tune_on
from dpt.evaluation.contenders import (
    Contender,
    baseline_contenders,
    entries,
    model_contenders,
    play,
)
from dpt.evaluation.offline import OfflineArena
from dpt.evaluation.pieces import Pieces
from dpt.evaluation.results import Entry, Results, case_path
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


def offline_cases(recipe: Recipe, record: CheckpointRecord | None, pieces: Pieces) -> Cases:
    def run(arena: OfflineArena, own: Pieces) -> Results:
        # The paper's offline protocol plays the likeliest action.
        coldest = replace(recipe, eval=replace(recipe.eval, temperature=COLDEST))
        contenders = model_contenders(coldest, record, arena, None)
        tuned = tune_on(recipe, recipe.offline.agents, arena, own)
        contenders += baseline_contenders(recipe, tuned, arena)
        described = protocol(recipe, recipe.task.problem(1))
        sources = {
            label: recipe.agents[label].settings(tuned=False)
            for label in recipe.offline.sources
        }
        return Results(
            described | {"sizes": arena.sizes, "sources": sources}, _played(contenders, own)
        )

    arenas = enumerate(offline_arenas(recipe).items())
    return {name: partial(run, arena, pieces.within(str(i))) for i, (name, arena) in arenas}


def shift_cases(
    recipe: Recipe, record: CheckpointRecord | None, shifts: Sequence[Shift], pieces: Pieces
) -> Cases:
    """Baselines are as misled as the model: their priors and tuning are the recipe's."""
    usual = online_arena(recipe)
    tuned = cache(partial(tune_on, recipe, recipe.eval.agents, usual, pieces))
    tuning = cache(partial(tune_model, recipe, record, usual, pieces))

    def run(shift: Shift, own: Pieces) -> Results:
        arena = replace(usual, family=shift.task, problem=shift.believed)
        contenders = model_contenders(recipe, record, arena, tuning())
        contenders += baseline_contenders(recipe, tuned(), arena)
        described = protocol(recipe, shift.believed)
        task = task_settings(shift.family, shift.task)
        return Results(
            described | {"task": task, "assumed": described["task"]}, _played(contenders, own)
        )

    return {s.name: partial(run, s, pieces.within(str(i))) for i, s in enumerate(shifts)}


def run_study(study: str, cases: Cases, out: Path) -> None:
    """Write the results of each case that `out` lacks."""
    for index, (name, run) in enumerate(cases.items()):
        if not case_path(out, index).exists():
            results = run()
            place = {"study": study, "case": name, "cases": len(cases)}
            Results(results.protocol | place, results.entries).write(case_path(out, index))


def _played(contenders: Sequence[Contender], pieces: Pieces) -> list[Entry]:
    play(contenders, pieces)
    found = entries(contenders, pieces)
    assert found, "a study has no other processes"
    return found
