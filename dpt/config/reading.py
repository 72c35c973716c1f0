"""From YAML text and dotted flags to nested settings.

Scalars stay strings here. The typed options convert them, so YAML's guesses (`no` as
false, `010` as eight, `1e-3` as text) never apply.
"""

from collections.abc import Mapping
from typing import Any

import yaml

from baselines.errors import InputError
from dpt.config.agents import KINDS

Settings = dict[str, Any]


class _Whole(dict[str, Any]):
    """A mapping that replaces the one it overrides, instead of merging with it."""


class _Loader(yaml.BaseLoader):
    def construct_scalar(self, node: Any) -> Any:
        text = super().construct_scalar(node).strip()
        return None if text.lower() in ("", "~", "none", "null") else text

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                problem = f"'{key.value}' appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return mapping


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{line} is not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{origin} is not UTF-8 text") from None


def agent_label(name: str) -> str:
    """Built-in names ignore letter case; the user's own labels stay as typed."""
    name = name.strip()
    return name.lower() if name.lower() in KINDS else name


def nest(settings: Mapping[Any, Any], path: tuple[str, ...] = ()) -> Settings:
    """Expand dotted keys, and lower-case all keys but the user's own."""
    nested: Settings = {}
    for dotted, value in settings.items():
        key, _, rest = str(dotted).partition(".")
        key = _spelling(key, path)
        if rest:
            value = {rest: value}
        if isinstance(value, Mapping):
            value = nest(value, (*path, key))
            if (*path, key) == ("data", "collectors") and not rest:
                value = _Whole(value)
        nested = _join(nested, {key: value}, path)
    return nested


def _spelling(key: str, path: tuple[str, ...]) -> str:
    if path in (("agents",), ("data", "collectors")):
        return agent_label(key)
    # Names that the user's own code reads stay as typed.
    return key.strip() if path[:2] == ("task", "arguments") else key.strip().lower()


def _join(first: Settings, second: Settings, path: tuple[str, ...]) -> Settings:
    joined = type(first)(first)
    for key, value in second.items():
        if key in first:
            if not (isinstance(first[key], dict) and isinstance(value, dict)):
                raise InputError(f"{'.'.join((*path, key))} is set twice")
            value = _join(first[key], value, (*path, key))
        joined[key] = value
    return joined


def merge(base: Settings, over: Settings) -> Settings:
    """Lay `over` on `base`, key by key."""
    merged = type(base)(base)
    for key, value in over.items():
        is_section = isinstance(base.get(key), dict) and not isinstance(value, _Whole)
        if is_section and isinstance(value, dict | None):
            value = merge(base[key], value or {})
        merged[key] = value
    return merged
