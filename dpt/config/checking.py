"""From nested settings to typed options, with errors that name the key."""

import dataclasses
import difflib
import re
from collections.abc import Collection
from typing import Any, TypeVar

import pydantic

from baselines.errors import InputError

T = TypeVar("T")


def suggest(word: str, known: Collection[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word, known, n=1)
    if close:
        return f"did you mean {prefix}{close[0]}?"
    return f"choose from {', '.join(known)}" if known else "there are none"


def as_section(value: Any, key: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise InputError(f"{key} must hold settings, as in {key}.NAME=VALUE, not {value!r}")
    return dict(value or {})


def field_names(cls: type) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


def construct(cls: type[T], settings: Any, section: str) -> T:
    """Build the options of one section, such as `train`."""
    values, known = as_section(settings, section), field_names(cls)
    prefix = f"{section}." if section else ""
    for key, value in values.items():
        if key not in known:
            raise InputError(f"unknown setting {prefix}{key}; {suggest(key, known, prefix)}")
        if isinstance(value, str) and key not in getattr(cls, "verbatim", ()):
            values[key] = _normalise(value)
    try:
        return cls(**values)
    except pydantic.ValidationError as error:
        first, *others = error.errors()
        if not first["loc"]:
            raise InputError(f"{section}: {first['ctx']['error']}") from None
        key = str(first["loc"][0])
        if first["type"] == "missing":
            raise InputError(f"{prefix}{key} must be set") from None
        # A union fails once for each of its members.
        needs = [first, *(other for other in others if other["loc"][:1] == (key,))]
        wanted = ", or ".join(dict.fromkeys(need["msg"].lower() for need in needs))
        raise InputError(f"{prefix}{key} cannot be {first['input']}: {wanted}") from None


def _normalise(text: str) -> str | float:
    """Choices ignore letter case, and a count may be written as 1e5."""
    return float(text) if re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d+", text) else text.lower()
