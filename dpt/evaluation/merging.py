"""Merging evaluations: more seeds of an agent, more test tasks, or more agents."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from baselines.errors import InputError
from data_gen.io.defaults import in_full
from data_gen.io.own_code import is_import_path
from data_gen.io.storage import first_difference
from dpt.config.agents import FACTS
from dpt.config.names import TUNED
from dpt.config.reading import dotted
from dpt.evaluation.results import Entry, Results

# Text with a folder or a suffix.
FILE_NAME = re.compile(r"[/\\]|\.[A-Za-z]\w*$")
# The settings that best tell models apart, which others often only follow.
TELLING = ("finetune.signal", "model.backbone", "model.encoding", "model.", "train.", "data.")
# The detail that holds the name that an entry had before a merge.
GIVEN_NAME = "given_name"
# The key of a protocol that says which methods were left out of a comparison, and why.
MISFITS = "misfits"


def merge(parts: Sequence[Results]) -> Results:
    """Pool evaluations, provided that every agent still meets the same tasks.

    Every result is kept. Copies of one, such as a baseline that runs share, count once.
    """
    misfits = {k: v for part in parts for k, v in part.protocol.get(MISFITS, {}).items()}
    protocols = [part.protocol | ({MISFITS: misfits} if misfits else {}) for part in parts]
    for protocol in protocols:
        _require_same(protocols[0], protocol, "the evaluations")
    entries: list[Entry] = []
    for entry in _named_apart([_as_given(e) for part in parts for e in part.entries]):
        if not any(_is_copy(entry, kept) for kept in entries):
            entries.append(entry)
    merged = Results(protocols[0], entries)

    everyone = {(e.eval_seed, len(e.scores.returns)) for e in entries}
    # More tasks under one seed are neither the same ones nor all new.
    overlap = len(dict(everyone)) < len(everyone)
    for name, group in merged.by_agent().items():
        for entry in group:
            _require_same(_method(group[0]), _method(entry), f"the {name} agents")
        if overlap or {(e.eval_seed, len(e.scores.returns)) for e in group} != everyone:
            raise InputError(
                f"cannot merge: {entry.details.get(GIVEN_NAME, name)} did not meet all of the "
                "test tasks; give the runs the same eval.seed and eval.tasks"
            )
    return merged


def _as_given(entry: Entry) -> Entry:
    details = dict(entry.details)
    return replace(entry, agent=details.pop(GIVEN_NAME, entry.agent), details=details)


def _named_apart(entries: Sequence[Entry]) -> list[Entry]:
    """Where different models have one name, add how they differ: `dpt[model.width=48]`."""
    named: list[Entry] = []
    # A model's tuned entry follows its untuned one, and takes the same addition.
    latest: dict[tuple[str, str], str] = {}
    for entry in entries:
        name = entry.agent
        if entry.is_untuned_model:
            namesakes = [e.definition for e in entries if e.is_model and e.agent == name]
            name += _distinction(entry.definition, namesakes)
            latest[entry.agent + TUNED, entry.details["checkpoint"]] = name + TUNED
        elif entry.is_model:
            name = latest.get((name, entry.details["checkpoint"]), name)
        given = {GIVEN_NAME: entry.agent} if name != entry.agent else {}
        named.append(replace(entry, agent=name, details=entry.details | given))
    return named


def _distinction(own: dict[str, Any], namesakes: Sequence[dict[str, Any]]) -> str:
    """Return a few settings that are enough to tell all of the models apart."""
    kinds: list[dict[str, Any]] = []
    for each in namesakes:
        if all(first_difference(each, kind) for kind in kinds):
            kinds.append(each)
    flat = [dotted(in_full(kind)) for kind in kinds]
    keys = dict.fromkeys(
        k for start in (*TELLING, "") for f in flat for k in f if k.startswith(start)
    )

    def count(chosen: list[str]) -> int:
        # A setting that is absent was off.
        return len({repr([each.get(key) or None for key in chosen]) for each in flat})

    telling: list[str] = []
    for key in keys:
        if count([*telling, key]) > count(telling):
            telling.append(key)
    values = next(f for f, k in zip(flat, kinds, strict=True) if not first_difference(own, k))
    shown = [f"{key}={values[key]}" for key in telling if values.get(key) is not None]
    return f"[{', '.join(shown)}]" if shown else ""


def _is_copy(one: Entry, other: Entry) -> bool:
    """Whether it is the same run again, whatever a machine's last digits are."""
    ours, theirs = (
        (e.agent, e.eval_seed, e.details.get("checkpoint"), e.scores.curve.shape)
        for e in (one, other)
    )
    return (
        ours == theirs
        and not first_difference(one.definition, other.definition)
        and np.allclose(one.scores.returns, other.scores.returns, rtol=1e-9, atol=0)
        and np.allclose(one.scores.curve, other.scores.curve, 1e-9, 1e-12, equal_nan=True)
    )


def _method(entry: Entry) -> dict[str, Any]:
    """Return what an agent's runs must share. An own agent's files may differ, as seeds do."""
    if not is_import_path(entry.definition.get("kind", "")):
        return entry.definition
    options = {k: v for k, v in entry.definition.items() if k != FACTS}
    return {k: v if k == "kind" else _without_files(v) for k, v in options.items()}


def _without_files(option: Any) -> Any:
    if isinstance(option, list | tuple):
        return [_without_files(each) for each in option]
    is_file = isinstance(option, str) and (FILE_NAME.search(option) or os.path.lexists(option))
    return "a file" if is_file else option


def _require_same(first: dict[str, Any], second: dict[str, Any], what: str) -> None:
    if difference := first_difference(first, second):
        raise InputError(f"cannot merge, because {what} differ: {difference}")
