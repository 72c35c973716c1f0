"""What every command does with its arguments, before it reads any."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import ParamSpec, TypeVar, get_args

from baselines.errors import InputError
from data_gen.io.own_modules import visiting
from data_gen.io.storage import as_path, kind_of
from dpt.commands.own_inputs import is_own
from dpt.config.recipe import Recipe
from dpt.runtime.threads import on_one_blas_thread

P = ParamSpec("P")
T = TypeVar("T")
PATHS = ("out", "data")


def refuse_batches(recipe: Recipe, what: str) -> None:
    if recipe.batching:
        raise InputError(
            f"{what} takes one pull at a time, and this task is decided in batches, which only "
            "run, train and eval take"
        )


def command(function: Callable[P, T]) -> Callable[P, T]:
    """Refuse what is no path or recipe, and run with the recipe's code as it is now."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        call = signature.bind(*args, **kwargs)
        for name, value in call.arguments.items():
            if value is None and type(None) in get_args(signature.parameters[name].annotation):
                continue
            if name in PATHS:
                as_path(value, name)
            elif name == "recipe" and not isinstance(value, Recipe):
                raise InputError(f"recipe must come from load_recipe, and is {kind_of(value)}")
        if (recipe := call.arguments.get("recipe")) is None:
            return function(*args, **kwargs)
        if function.__name__ not in ("run", "train", "evaluate"):
            refuse_batches(recipe, function.__name__)
        with visiting(recipe.folders) as is_new:
            if is_new and (is_own(recipe.task) or hasattr(recipe.task, "file")):
                # A copy has forgotten what was found in code and files at loading.
                call.arguments["recipe"] = replace(recipe, task=replace(recipe.task))
            return function(*call.args, **call.kwargs)

    return on_one_blas_thread(checked)
