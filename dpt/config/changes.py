"""A change to a recipe's task or to the length of its runs, as shifts and mixes list them."""

from typing import NamedTuple

from baselines.errors import InputError
from data_gen.tasks.base import Family
from dpt.config.agents import options_of
from dpt.config.checking import as_section, construct
from dpt.config.families import family_name, make_family, option_names
from dpt.config.reading import Settings, merge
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
    for key, value in change.items():
        is_section = isinstance(value, dict)
        flat |= (
            {f"{key}.{k}": v for k, v in dotted(value).items()} if is_section else {key: value}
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
    family = family_name(options.get("family", recipe.family))
    known = option_names(family)
    kept = {key: value for key, value in options_of(recipe.task).items() if key in known}
    task = make_family(family, merge(kept, options))
    run = construct(
        EvalSettings, {"agents": (), **as_section(change.get("eval"), "eval")}, "eval"
    )
    return Change(name, family, task, run.episodes or run.steps)
