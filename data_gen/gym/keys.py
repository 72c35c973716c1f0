"""What makes a task of an environment: those of its arguments that differ among tasks."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.envs.toy_text.frozen_lake import MAPS

from data_gen.own.splits import Rule, digest

Arguments = dict[str, Any]


def lake_rule(slippery: bool = True) -> Rule:
    """Any lake is split by its map, as the slippery ones that trained the shipped model."""
    return {"of": ["desc"], "with": {"is_slippery": slippery}}


def hashing(tasks: Sequence[Arguments]) -> Rule:
    names = sorted({name for task in tasks for name in task})
    varying = [n for n in names if len({_text(_plain({n: t.get(n)})) for t in tasks}) > 1]
    # A single task is known by all of its arguments.
    return lake_rule() if varying == ["desc"] else {"of": varying}


def key(arguments: Arguments, rule: Rule) -> int:
    named = {name: arguments.get(name) for name in rule["of"] or arguments}
    return verbatim_key(_plain(named) | rule.get("with", {}))


def verbatim_key(arguments: Arguments) -> int:
    return digest(_text(arguments))


def checksum(arguments: Arguments) -> str:
    text = _text(arguments)
    # An object's address is no part of it.
    return hashlib.sha256(_text(_plain(arguments)) if b" at 0x" in text else text).hexdigest()


def with_defaults(env_id: str, arguments: Arguments) -> Arguments:
    """Gymnasium's own lakes may be among those that a model was trained on."""
    if not env_id.startswith("FrozenLake"):
        return arguments
    name = arguments.get("map_name", "8x8" if "8x8" in env_id else "4x4")
    return {"desc": MAPS.get(str(name)), "is_slippery": True} | arguments


def _text(arguments: Arguments) -> bytes:
    with np.printoptions(threshold=2**62, floatmode="unique"):
        return repr(sorted(arguments.items())).encode()


def _plain(value: Any, depth: int = 12) -> Any:
    """Write equal values alike, whatever holds them and in whichever process."""
    if depth == 0:
        # Objects may refer to each other in a circle.
        return None
    inner = partial(_plain, depth=depth - 1)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: inner(value[name]) for name in sorted(value, key=repr)}
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, list | tuple):
        items = [inner(item) for item in value]
        # A map's row is a string or its letters.
        is_row = items and all(isinstance(item, str) and len(item) == 1 for item in items)
        return "".join(items) if is_row else items
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if code := getattr(value, "__code__", None):
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        return [code.co_qualname, code.co_firstlineno, inner([value.__defaults__, held])]
    if type(value).__repr__ is object.__repr__:
        return [type(value).__qualname__, inner(getattr(value, "__dict__", {}))]
    return value
