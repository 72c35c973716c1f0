"""From YAML text and dotted flags to nested settings.

Scalars stay strings here. The typed options convert them, so YAML's guesses (`no` as
false, `010` as eight, `1e-3` as text) never apply.
"""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import yaml

from baselines.errors import InputError
from data_gen.io.own_code import Quoted, is_import_path
from data_gen.io.spelling import decode
from data_gen.io.text import printable
from dpt.config.agents import FACTS, KINDS
from dpt.config.rivals import VARIANTS

Settings = dict[str, Any]

DEEPEST = 30
MOST_VALUES = 10_000
TOO_DEEP = f"has lists or settings nested more than {DEEPEST} deep"
COMMAS = "write numbers as 1000 or 0.5, and put a space after every comma between them"
# Invisible characters that come along with text from a web page.
PASTED = "\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"
# The sections that hold keywords for the user's own code, besides an agent's options.
ARGUMENTS = (("task", "arguments"), ("model", "arguments"))
# The lists whose items are changes to the recipe.
CHANGES = re.compile(r"(shift|finetune\.mix)\.")


class _Whole(dict[str, Any]):
    """A mapping that replaces the one it overrides, instead of merging with it."""


yaml.SafeDumper.add_representer(
    Quoted,
    lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), "'"),
)


def parse_yaml(content: str | bytes, origin: str) -> Any:
    """Read a file, or the value of the flag `origin`."""
    text = _untangled(decode(content) if isinstance(content, bytes) else content)
    flag = origin[2:] if origin.startswith("--") else ""
    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return None if root is None else _value(root, (flag,), itertools.count())
    except RecursionError:
        raise InputError(f"{origin} {TOO_DEEP}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = str(error.problem)
        if "'\\t' that cannot start" in cause:
            cause = "it has a tab; indent every line with spaces"
        raise InputError(printable(f"{origin}{line} is not valid YAML: {cause}")) from None
    except yaml.YAMLError:
        raise InputError(f"{origin} is not text: it has control characters") from None


def _untangled(text: str) -> str:
    """Undo what editors and web pages do to the space around values, and to nothing else."""
    text = re.sub("\r\n?", "\n", text)
    # Beside spaces, a tab has no agreed width.
    if not re.search(r"(?m)^ +[^\s#]", text):
        text = re.sub(r"(?m)^\t+", lambda tabs: tabs[0].expandtabs(), text)

    def spaces(found: re.Match[str]) -> str:
        return re.sub(r"\s", " ", re.sub(f"[{PASTED}]", "", found[0]))

    blank = rf"(?:[^\S\n]|[{PASTED}])"
    text = re.sub(rf"(?m)^(?:(?!\t){blank})+", spaces, text)
    return re.sub(
        rf"(?m)(?<=[:,\[{{-]){blank}+|(?<!{blank}){blank}+(?=[#:,\]}}]|$)", spaces, text
    )


def _value(node: yaml.Node, path: tuple[str, ...], count: Iterator[int]) -> Any:
    # Aliases let a few lines stand for billions of values, or for a list within itself.
    if len(path) > DEEPEST:
        raise RecursionError
    if next(count) > MOST_VALUES:
        _refuse(node, f"the whole has more than {MOST_VALUES:,} values, counting its aliases")
    if isinstance(node, yaml.ScalarNode):
        return _scalar(node, ".".join(filter(None, path)))
    if isinstance(node, yaml.SequenceNode):
        _check_commas(node.value)
        return [_value(item, (*path, ""), count) for item in node.value]
    _check_commas([part for pair in node.value for part in pair])
    mapping = {}
    for key, item in node.value:
        if not isinstance(key, yaml.ScalarNode):
            _refuse(key, "a setting's name must be plain text")
        if (name := _text(key)) in mapping:
            _refuse(key, f"'{name}' appears twice")
        mapping[name] = _value(item, (*path, name), count)
    return mapping


def _text(node: yaml.ScalarNode) -> str:
    text = node.value.strip().strip(PASTED).strip()
    # A word processor's quotes.
    found = None if node.style else re.fullmatch("[“”„](.*)[“”]|[‘’‚](.*)[‘’]", text)
    return (found[1] or found[2] or "").strip() if found else text


def _scalar(node: yaml.ScalarNode, key: str) -> str | None:
    text = _text(node)
    in_change = CHANGES.match(key.lower())
    path = tuple(key.lower()[in_change.end() if in_change else 0 :].split("."))
    is_own = len(path) > 2 and (path[:2] in ARGUMENTS or path[0] == "agents")
    # A stored recipe has quotes around the numbers of its changes.
    if is_own and node.style and not in_change:
        return Quoted(node.value)
    # The user's own code has no types to convert by, and would take the text "no" as true.
    if is_own and not node.style and text.lower() in ("yes", "no"):
        return str(text.lower() == "yes")
    is_null = text.lower() in ("", "~", "none", "null")
    return None if is_null and not (is_own and node.style) else text


def _check_commas(items: list[yaml.Node]) -> None:
    """Within brackets, YAML reads 1,000 as 1 and 000, and 0,5 as 0 and 5."""
    pairs = [
        (a, b, b.start_mark.index - a.end_mark.index) for a, b in itertools.pairwise(items)
    ]
    is_spaced = any(gap > 1 for _, _, gap in pairs)
    for first, second, gap in pairs:
        both = isinstance(first.value, str) and isinstance(second.value, str)
        number = f"{first.value},{second.value}" if both and gap == 1 else ""
        if re.fullmatch(r"-?\d+,0\d+", number) or (
            is_spaced and re.fullmatch(r"-?(\d+,\d{3}|0,\d+)", number)
        ):
            _refuse(first, f"{number} may be one number or two; {COMMAS}")


def _refuse(node: yaml.Node, problem: str) -> NoReturn:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def agent_label(name: str) -> str:
    """Built-in names ignore letter case; the user's own labels stay as typed."""
    name = name.strip()
    return name.lower() if name.lower() in KINDS | VARIANTS else name


def nest(settings: Mapping[Any, Any], path: tuple[str, ...] = ()) -> Settings:
    """Expand dotted keys, and lower-case all keys that cannot be the user's own.

    An agent's options wait for `lower_agent_options`, since its kind may be set elsewhere.
    """
    nested: Settings = {}
    for name, value in settings.items():
        key, rest = _split(str(name), value, path)
        key = _spelling(key, path)
        if _is_deeper(value, DEEPEST - len(path)):
            raise InputError(f"{(*path, key)[0]} {TOO_DEEP}")
        if rest:
            value = {rest: value}
        if isinstance(value, Mapping) and not rest and _is_own_value((*path, key)):
            value = _as_typed(value)
        elif isinstance(value, Mapping):
            value = nest(value, (*path, key))
            if (*path, key) == ("data", "collectors") and not rest:
                value = _Whole(value)
        nested = _join(nested, {key: value}, path)
    return nested


def lower_agent_options(settings: Settings, whole: Settings) -> Settings:
    """Built-in agents' options ignore case. `whole` has these settings, and all the kinds."""
    if not isinstance(settings.get("agents"), dict) or not isinstance(whole["agents"], dict):
        return settings
    agents = dict(settings["agents"])
    for label, options in agents.items():
        final = whole["agents"][label]
        kind = final.get("kind", label) if isinstance(final, dict) else label
        if isinstance(options, dict) and not is_import_path(str(kind)):
            lowered: Settings = {}
            for key, value in options.items():
                lowered = _join(lowered, {key.lower(): value}, ("agents", label))
            agents[label] = lowered
    return settings | {"agents": agents}


def spelled(key: str) -> str:
    """Return a dotted key as `nest` spells it."""
    (spelling,) = dotted(nest({key: None}))
    return spelling


def dotted(settings: Settings) -> Settings:
    """Undo `nest`."""
    flat: Settings = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": each for inner, each in dotted(value).items()}
        else:
            flat[key] = value
    return flat


def _split(name: str, value: Any, path: tuple[str, ...]) -> tuple[str, str]:
    """A label may hold dots, as `ucb_0.5` does. No option starts with a digit."""
    is_label = path == ("agents",) and isinstance(value, Mapping) and "kind" in value
    if is_label or path == ("data", "collectors"):
        return name, ""
    key, *rest = re.split(r"\.(?!\d)" if path == ("agents",) else r"\.", name, maxsplit=1)
    return key, "".join(rest)


def _is_deeper(value: Any, limit: int) -> bool:
    parts = value.values() if isinstance(value, Mapping) else value
    is_nested = isinstance(value, Mapping | list | tuple)
    return limit < 0 or (is_nested and any(_is_deeper(part, limit - 1) for part in parts))


def _spelling(key: str, path: tuple[str, ...]) -> str:
    if path in (("agents",), ("data", "collectors")):
        return agent_label(key)
    key = key.strip()
    is_option = len(path) == 2 and path[0] == "agents" and key.lower() not in ("kind", FACTS)
    return key if is_option or path in ARGUMENTS or _is_own_value(path) else key.lower()


def _is_own_value(path: tuple[str, ...]) -> bool:
    """Whether a mapping here is data for the user's code: an argument, or a class's field."""
    if path[:2] in ARGUMENTS:
        return len(path) > 2
    return len(path) > 1 and path[0] in ("task", "model") and path[1] not in ("columns", FACTS)


def _as_typed(mapping: Mapping[Any, Any]) -> Settings:
    """Keys become text, as they are in the run's record."""
    return {
        str(key): _as_typed(value) if isinstance(value, Mapping) else value
        for key, value in mapping.items()
    }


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
