"""Checking and reading a dataset."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq
from jaxtyping import Bool, Float, Int

from baselines.errors import InputError
from data_gen.history import History
from data_gen.shards import to_numpy
from data_gen.storage import checksum, read_json

if TYPE_CHECKING:
    import datasets

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


class Examples(NamedTuple):
    """One labelled history per task."""

    history: History
    # a* in every state, where a table can hold it.
    optimal: Bool[np.ndarray, "task step state action"] | None
    # The prefixes to train on, in steps.
    context_lengths: Int[np.ndarray, "task context"]
    # P(a* | prefix), if asked for.
    posterior: Float[np.ndarray, "task context arm"] | None
    # Where no table can hold it, a* at each step of the history, and its posterior.
    optimal_arms: Bool[np.ndarray, "task step action"] | None
    step_posterior: Float[np.ndarray, "task step action"] | None
    action_features: Float[np.ndarray, "task step action feature"] | None
    # What fine-tuning asks of each step of the history, in place of a*. Never stored.
    step_targets: Float[np.ndarray, "task step target"] | None

    @classmethod
    def from_columns(cls, columns: Mapping[str, np.ndarray]) -> "Examples":
        # Images have no next state.
        columns = {"next_state": np.zeros((*columns["action"].shape, 0), np.uint8), **columns}
        rest: list[Any] = [columns.get(name) for name in cls._fields[1:]]
        return cls(History(*(columns[name] for name in History._fields)), *rest)

    def take(self, rows: Int[np.ndarray, " row"]) -> "Examples":
        rest: list[Any] = [None if column is None else column[rows] for column in self[1:]]
        return Examples(History(*(column[rows] for column in self.history)), *rest)


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).exists():
        raise InputError(f"{folder} is not a dataset: it has no {MANIFEST}")
    keys = ("settings", "spaces", "steps", "shards")
    return read_json(folder / MANIFEST, FORMAT_VERSION, *keys)


def check_shard(path: Path, sha256: str) -> None:
    if checksum(path) != sha256:
        raise InputError(
            f"shard {path} is damaged; delete it and repeat the command that made it"
        )


def check_shards(folder: Path) -> None:
    """Refuse a dataset that is unfinished or damaged."""
    for name, entry in read_manifest(folder)["shards"].items():
        if entry["sha256"] is None or not (folder / name).exists():
            raise InputError(
                f"shard {folder / name} is missing; repeat the command that made the data"
            )
        check_shard(folder / name, entry["sha256"])


def open_shards(folder: Path, split: str) -> Iterator["datasets.Dataset"]:
    """Yield a split's shards, without the copy that `load_dataset` keeps in its cache."""
    import datasets  # Slow to import, and generation does not need it.

    for name, entry in read_manifest(folder)["shards"].items():
        if entry["split"] == split:
            yield datasets.Dataset(pq.read_table(folder / name), split=split)


def load_examples(folder: Path, split: str) -> Examples:
    """Read a split into arrays, holding only one shard twice at any time."""
    manifest = read_manifest(folder)
    total = sum(e["tasks"] for e in manifest["shards"].values() if e["split"] == split)
    arrays: dict[str, Any] = {}
    start = 0
    for shard in open_shards(folder, split):
        used = {*History._fields, *Examples._fields} & {*shard.column_names}
        table = shard.select_columns(sorted(used)).with_format("arrow")
        for name in table.column_names:
            values = to_numpy(table[:][name])
            if start == 0:
                arrays[name] = np.empty((total, *values.shape[1:]), values.dtype)
            arrays[name][start : start + len(shard)] = values
        start += len(shard)
    if manifest["spaces"]["observation_kind"] == "image":
        shape = arrays["action"].shape
        arrays["state"] = arrays["state"].reshape(
            *shape, *manifest["spaces"]["observation_shape"]
        )
    return Examples.from_columns(arrays)
