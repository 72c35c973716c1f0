"""The variants of a recipe that `dpt compare` trains."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from baselines.errors import InputError
from data_gen.io.storage import kind_of
from dpt.config.checking import as_overrides
from dpt.config.loading import load_recipe
from dpt.config.names import TUNED, clashes
from dpt.config.reading import parse_yaml, spelled
from dpt.config.recipe import Recipe

SECTIONS = ("model.", "train.", "data.")
MOST_VARIANTS = 1000


class Variant(NamedTuple):
    name: str
    # The settings that vary, as they were typed.
    values: dict[str, str]
    recipe: Recipe


def read_variants(
    source: str | Path,
    overrides: Mapping[str, Any] | None,
    vary: Mapping[str, Any],
    check: Callable[[Recipe], None],
) -> list[Variant]:
    """Load and check a recipe for every combination of the values."""
    if not isinstance(vary, Mapping) or not vary:
        raise InputError('vary must map settings to values, as in {"model.width": [24, 48]}')
    fixed = as_overrides(overrides)
    keys = [spelled(str(key)) for key in vary]
    axes = [_axis(key, values) for key, values in zip(keys, vary.values(), strict=True)]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{twice[0]} is varied twice; list its values once")
    points = list(itertools.islice(itertools.product(*axes), MOST_VARIANTS + 1))
    if len(points) > MOST_VARIANTS:
        raise InputError(f"these values make over {MOST_VARIANTS:,} variants")

    variants = []
    for point in points:
        typed = dict(zip(keys, point, strict=True))
        values = {key: axis[typed[key]] for key, axis in zip(keys, axes, strict=True)}
        try:
            check(recipe := load_recipe(source, fixed | values))
        except InputError as error:
            raise InputError(f"with {_described(typed)}: {error}") from None
        variants.append(Variant(", ".join(point), typed, recipe))
    # A collector, say, may be a baseline in the table too.
    taken = set(clashes([each.name for each in variants], recipe.eval.agents))
    return [
        v._replace(name=_described(v.values)) if {v.name, v.name + TUNED} & taken else v
        for v in variants
    ]


def _axis(key: str, values: Any) -> dict[str, Any]:
    """Return the values of one setting, by their text."""
    if not key.startswith(SECTIONS):
        hint = (
            "--seeds N gives seeds" if key == "seed" else "all meet the same test tasks alike"
        )
        raise InputError(
            f"{key} cannot vary: variants differ in model.*, train.* or data.*; {hint}"
        )
    if isinstance(values, Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{key} needs a list of values, and has one {kind_of(values)}")
    values = _split(values) if isinstance(values, str) else list(values)
    texts = [str(value).strip() for value in values]
    if not texts or not all(texts):
        raise InputError(f"{key} lacks a value; list them as in --vary {key}=A,B")
    if twice := [text for text in texts if texts.count(text) > 1]:
        raise InputError(f"{key} has the value {twice[0]} twice; --seeds repeats a variant")
    read = [parse_yaml(v, f"--{key}") if isinstance(v, str) else v for v in values]
    return dict(zip(texts, read, strict=True))


def _split(text: str) -> list[str]:
    """Split at the commas that no brackets enclose."""
    values = [""]
    depth = 0
    for character in text:
        depth += (character in "[{") - (character in "]}")
        if character == "," and not depth:
            values.append("")
        else:
            values[-1] += character
    return values


def _described(values: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={text}" for key, text in values.items())
