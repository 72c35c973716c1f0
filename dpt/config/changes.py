"""A change to a recipe's task or to the length of its runs, as shifts and mixes list them."""

from typing import NamedTuple

from baselines.errors import InputError
from data_gen.tasks.base import Family
from data_gen.tasks.registry import FAMILIES
from dpt.config.agents import options_of
from dpt.config.checking import as_section, construct, field_names, suggest
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.config.settings import EvalSettings


class Change(NamedTuple):
    name: str
    family: str
    task: Family
    # None if the change gives none.
    length: int | None


def dotted(change: Settings) -> Settings:
    flat: Settings = {}
    for section, keys in change.items():
        is_section = isinstance(keys, dict)
        flat |= (
            {f"{section}.{k}": v for k, v in keys.items()} if is_section else {section: keys}
        )
    return flat


def read_change(recipe: Recipe, change: Settings, what: str) -> Change:
    """A change of family keeps the options that both have."""
    flat = dotted(change)
    length = "eval.episodes" if recipe.eval.episodes else "eval.steps"
    for key in flat:
        if key != length and not key.startswith("task."):
            raise InputError(f"{what} can change task.* and {length}, not {key}")
    name = ", ".join(f"{key.partition('.')[2]}={value}" for key, value in flat.items())

    options = as_section(change.get("task"), "task")
    family = str(options.pop("family", recipe.family)).lower()
    if family not in FAMILIES:
        raise InputError(f"unknown family {family} in {what}; {suggest(family, FAMILIES)}")
    kept = {
        k: v for k, v in options_of(recipe.task).items() if k in field_names(FAMILIES[family])
    }
    task = construct(FAMILIES[family], kept | options, "task")
    run = construct(
        EvalSettings, {"agents": (), **as_section(change.get("eval"), "eval")}, "eval"
    )
    return Change(name, family, task, run.episodes or run.steps)
