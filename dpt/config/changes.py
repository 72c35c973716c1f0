"""Changes to a recipe's task or to the length of its runs: `shift` and `finetune.mix`."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from baselines.errors import InputError
from baselines.protocol import Problem
from data_gen.tasks.base import Family
from dpt.config.agents import options_of
from dpt.config.checking import as_section, construct
from dpt.config.families import family_name, make_family, option_names
from dpt.config.limits import MIX_CASES, check_length
from dpt.config.reading import Settings, dotted, merge, nest
from dpt.config.recipe import Recipe
from dpt.config.settings import EvalSettings
from dpt.config.training_sample import with_sample


class Change(NamedTuple):
    name: str
    family: str
    task: Family
    # None if the change gives none.
    length: int | None


class Case(NamedTuple):
    """One of the tasks and lengths that a model learns to serve."""

    family: str
    task: Family
    problem: Problem


class Shift(NamedTuple):
    """An altered task that nobody is told about."""

    name: str
    family: str
    task: Family
    # What the agents are told: the recipe's own task, but the true length.
    believed: Problem


def read_change(recipe: Recipe, change: Settings, what: str) -> Change:
    """A change of family keeps the options that both have."""
    flat = dotted(change)
    length = "eval.episodes" if recipe.eval.episodes else "eval.steps"
    for key in flat:
        if key != length and not key.startswith("task."):
            raise InputError(f"{what} can change task.* and {length}, not {key}")
    name = ", ".join(f"{key.partition('.')[2]}={value}" for key, value in flat.items())

    options = as_section(change.get("task"), "task")
    family = family_name(options.get("family", recipe.family))
    known = option_names(family)
    kept = {key: value for key, value in options_of(recipe.task).items() if key in known}
    task = make_family(family, merge(kept, options))
    run = construct(
        EvalSettings, {"agents": (), **as_section(change.get("eval"), "eval")}, "eval"
    )
    return Change(name, family, task, run.episodes or run.steps)


def combinations(mix: Iterable[Settings] | None) -> Iterator[Settings]:
    """Spell out the lists of values in each change. An empty mix stands for no change."""
    for grid in map(dotted, mix or [{}]):
        axes = [values if isinstance(values, list) else [values] for values in grid.values()]
        if not all(axes):
            raise InputError("finetune.mix has an empty list of values")
        for point in itertools.product(*axes):
            yield nest(dict(zip(grid, point, strict=True)))


def read_mix(recipe: Recipe) -> list[Case]:
    changes = list(itertools.islice(combinations(recipe.finetune.mix), MIX_CASES + 1))
    cases = []
    if len(changes) > MIX_CASES:
        raise InputError(f"the lists of finetune.mix make over {MIX_CASES:,} combinations")
    for change in changes:
        _, family, task, length = read_change(recipe, change, "finetune.mix")
        problem = with_sample(task, length or recipe.finetune.episodes, recipe.seed)
        check_length(problem, "finetune.episodes")
        cases.append(Case(family, task, problem))
    return cases


def read_shifts(recipe: Recipe) -> list[Shift]:
    if not recipe.shift:
        raise InputError(
            f"this {recipe.family} recipe lists no shifts; "
            "give some, as in --shift='[{task.noise: 0.5}, {eval.episodes: 1000}]'"
        )
    shifts = [_shift(recipe, change) for change in recipe.shift]
    return list({shift.name: shift for shift in shifts}.values())


def _shift(recipe: Recipe, change: Settings) -> Shift:
    name, family, task, length = read_change(recipe, change, "a shift")
    believed = recipe.eval_problem
    if length and believed.drifts:
        # Only the shifted task's means need last so long.
        believed = replace(believed, steps=length * believed.spaces.period)
    elif length:
        believed = with_sample(recipe.task, length, recipe.eval_seed)
    check_length(believed, "a shift's eval.episodes")

    true = task.problem()
    if true.drifts:
        true = task.problem(believed.steps // believed.spaces.period)
    if true.spaces != believed.spaces:
        raise InputError(f"the shift {name} has {true.spaces}; it must keep {believed.spaces}")
    if believed.binary_rewards and not true.binary_rewards:
        raise InputError(f"the shift {name} pays rewards that a prior over 0 and 1 cannot read")
    if believed.known.rules_out(true.prior):
        raise InputError(
            f"the shift {name} would rule out every room that agents think possible"
        )
    for label in recipe.eval.agents:
        recipe.agents[label].check_fit(believed, f"the shift {name}")
    return Shift(name or "as trained", family, task, believed)
