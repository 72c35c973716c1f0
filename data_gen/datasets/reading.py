"""Checking and reading a dataset."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from jaxtyping import Bool, Float, Int

from baselines.errors import InputError
from data_gen.datasets.shards import to_numpy
from data_gen.history import History
from data_gen.io.storage import as_path, checksum, read_json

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
    # What own labels, or fine-tuning, ask of each step of the history, in place of a*.
    step_targets: Float[np.ndarray, "task step target"] | None

    @classmethod
    def from_columns(cls, columns: Mapping[str, np.ndarray]) -> "Examples":
        # Images have no next state.
        columns = {"next_state": np.zeros((*columns["action"].shape, 0), np.uint8), **columns}
        rest: list[Any] = [columns.get(name) for name in cls._fields[1:]]
        return cls(History(*(columns[name] for name in History._fields)), *rest)

    def take(self, rows: Int[np.ndarray, " row"]) -> "Examples":
        rest: list[Any] = [None if column is None else column[rows] for column in self[1:]]
        return Examples(self.history.take(rows), *rest)


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).exists():
        raise InputError(f"{folder} is not a dataset: it has no {MANIFEST}")
    keys = ("settings", "spaces", "steps", "shards")
    return read_json(folder / MANIFEST, FORMAT_VERSION, *keys)


def check_shard(path: Path, found: str, recorded: str) -> None:
    if found != recorded:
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
        check_shard(folder / name, checksum(folder / name), entry["sha256"])


def shard_sizes(folder: Path, split: str) -> dict[str, int]:
    entries = read_manifest(folder)["shards"]
    return {name: entry["tasks"] for name, entry in entries.items() if entry["split"] == split}


def load_dataset(folder: str | Path, split: str = "train") -> "datasets.Dataset":
    """Return a split with one row per task, in memory, once the checksums are verified."""
    import datasets  # Slow to import.

    folder = as_path(folder, "folder")
    if not (names := shard_sizes(folder, split)):
        raise InputError(f"split must be train or validation, not {split}")
    check_shards(folder)
    table = pa.concat_tables(pq.read_table(folder / name) for name in names)
    # Without a fingerprint, it would hash all the data once more.
    shards = read_manifest(folder)["shards"]
    checksums = [shards[name]["sha256"] for name in names]
    fingerprint = hashlib.sha256("".join(checksums).encode()).hexdigest()[:16]
    return datasets.Dataset(table, split=datasets.NamedSplit(split), fingerprint=fingerprint)


def load_examples(folder: Path, split: str, shards: Sequence[int] | None = None) -> Examples:
    """Read a split, or some of its shards, holding only one row group twice."""
    sizes = list(shard_sizes(folder, split).items())
    chosen = dict(sizes if shards is None else [sizes[index] for index in shards])
    arrays: dict[str, Any] = {}
    start = 0
    total = sum(chosen.values())
    for name in chosen:
        with pq.ParquetFile(folder / name) as file:
            used = sorted({*History._fields, *Examples._fields} & {*file.schema_arrow.names})
            for group in range(file.num_row_groups):
                table = file.read_row_group(group, used)
                for column in used:
                    values = to_numpy(table[column])
                    if start == 0:
                        arrays[column] = np.empty((total, *values.shape[1:]), values.dtype)
                    arrays[column][start : start + len(table)] = values
                start += len(table)
    spaces = read_manifest(folder)["spaces"]
    if spaces["observation_kind"] == "image":
        arrays["state"] = arrays["state"].reshape(total, -1, *spaces["observation_shape"])
    return Examples.from_columns(arrays)
