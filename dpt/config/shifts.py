"""A recipe's `shift` list: altered tasks that nobody is told about."""

from typing import NamedTuple

from baselines.errors import InputError
from baselines.priors.rooms import RoomPrior
from baselines.protocol import Problem
from data_gen.tasks.base import Family
from data_gen.tasks.registry import FAMILIES
from dpt.config.agents import options_of
from dpt.config.checking import as_section, construct, field_names, suggest
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.config.settings import EvalSettings


class Shift(NamedTuple):
    name: str
    family: str
    task: Family
    # What the agents are told: the recipe's own task, but the true length.
    believed: Problem


def read_shifts(recipe: Recipe) -> list[Shift]:
    if not recipe.shift:
        raise InputError(
            f"this {recipe.family} recipe lists no shifts; "
            "give some, as in --shift='[{task.noise: 0.5}, {eval.episodes: 1000}]'"
        )
    shifts = [_read(recipe, change) for change in recipe.shift]
    return list({shift.name: shift for shift in shifts}.values())


def _read(recipe: Recipe, change: Settings) -> Shift:
    flat: Settings = {}
    for section, keys in change.items():
        is_section = isinstance(keys, dict)
        flat |= (
            {f"{section}.{k}": v for k, v in keys.items()} if is_section else {section: keys}
        )
    length = "eval.episodes" if recipe.eval.episodes else "eval.steps"
    for key in flat:
        if key != length and not key.startswith("task."):
            raise InputError(f"a shift can change task.* and {length}, not {key}")
    name = ", ".join(f"{key.partition('.')[2]}={value}" for key, value in flat.items())

    options = as_section(change.get("task"), "task")
    family = str(options.pop("family", recipe.family)).lower()
    if family not in FAMILIES:
        raise InputError(f"unknown family {family} in a shift; {suggest(family, FAMILIES)}")
    kept = {
        k: v for k, v in options_of(recipe.task).items() if k in field_names(FAMILIES[family])
    }
    task = construct(FAMILIES[family], kept | options, "task")
    run = construct(
        EvalSettings, {"agents": (), **as_section(change.get("eval"), "eval")}, "eval"
    )
    believed = (
        recipe.task.problem(run.episodes or run.steps)
        if length in flat
        else recipe.eval_problem
    )

    true = task.problem()
    if true.spaces != believed.spaces:
        raise InputError(f"the shift {name} has {true.spaces}; it must keep {believed.spaces}")
    if believed.binary_rewards and not true.binary_rewards:
        raise InputError(f"the shift {name} pays rewards that a prior over 0 and 1 cannot read")
    if isinstance(believed.prior, RoomPrior) and true.prior != believed.prior:
        raise InputError(
            f"the shift {name} would rule out every room that agents think possible"
        )
    for label in recipe.eval.agents:
        recipe.agents[label].check_fit(believed, f"the shift {name}")
    return Shift(name or "as trained", family, task, believed)
