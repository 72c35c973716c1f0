"""From nested settings to typed options, with errors that name the key."""

import dataclasses
import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import pydantic

from baselines.errors import InputError
from data_gen.io.own_code import is_import_path
from data_gen.io.spelling import appearance
from data_gen.io.storage import kind_of
from data_gen.io.tables.numerals import parse_count
from data_gen.io.text import printable
from dpt.config.limits import within_limits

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


def as_overrides(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise InputError(f"overrides must be a dict of settings, and is {kind_of(value)}")
    return dict(value or {})


def field_names(cls: type) -> list[str]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return [field.name for field in fields]


def construct(cls: type[T], settings: Any, section: str, is_own: bool = False) -> T:
    """Build the options of one section, such as `train`. Choices ignore letter case.

    A class that `is_own` gets its text as typed, and has no limits but its own.
    """
    values = as_section(settings, section)
    known = field_names(cls)
    prefix = f"{section}." if section else ""
    for key, value in values.items():
        if key not in known:
            hint = suggest(key, known, prefix)
            raise InputError(printable(f"unknown setting {prefix}{key}; {hint}"))
        is_verbatim = is_own or key in getattr(cls, "verbatim", ())
        if isinstance(value, str) and not is_verbatim and not is_import_path(value):
            values[key] = value.replace("−", "-").lower()
    try:
        made = cls(**values) if is_own else within_limits(cls(**values), section)
    except pydantic.ValidationError as error:
        first, *others = error.errors()
        if not first["loc"]:
            raise InputError(f"{section}: {first['ctx']['error']}") from None
        key = str(first["loc"][0])
        if first["type"] == "missing":
            raise InputError(f"{prefix}{key} must be set") from None
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            raise InputError(f"{prefix}{key}: {cause}") from None
        # A union fails once for each of its members.
        needs = [first, *(other for other in others if other["loc"][:1] == (key,))]
        # Only in a count is 1,500 sure to be 1500.
        wants_count = any(need["type"] == "int_parsing" for need in needs)
        as_counts = _as_counts(values[key])
        if wants_count and as_counts != values[key]:
            return construct(cls, values | {key: as_counts}, section, is_own)
        wanted = ", or ".join(dict.fromkeys(need["msg"].lower() for need in needs))
        text = appearance(values[key]) if isinstance(values[key], str) else ""
        if re.fullmatch(r"-?\d*,\d+", text):
            wanted = "write decimals with a point, and a list in brackets"
        shown = printable(str(first["input"]))
        raise InputError(f"{prefix}{key} cannot be {shown}: {wanted}") from None
    for key, value in values.items():
        is_count = isinstance(getattr(made, key), int) and isinstance(value, str)
        if is_count and re.fullmatch(r"[1-9]\d{0,2}\.000", value):
            raise InputError(
                f"{prefix}{key} cannot be {value}: write {value[:-4]} or {value[:-4]}000"
            )
    return made


def _as_counts(value: Any) -> Any:
    """Convert the text that spells a count, such as 1e5, whether alone or in a list."""
    if isinstance(value, list):
        return [_as_counts(each) for each in value]
    count = parse_count(value) if isinstance(value, str) else None
    return value if count is None else count
