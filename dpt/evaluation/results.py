"""Per-task results, on disk and merged. Every table and figure derives from these."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from baselines.errors import InputError
from data_gen.datasets.shards import from_numpy, to_numpy
from data_gen.io.storage import write_atomically
from dpt.evaluation.scoring import Scores
from dpt.evaluation.statistics import FRESH

FORMAT_VERSION = 1
RESULTS = "results.parquet"
MORE = ("gain", "simple_regret", "picks_best")


@dataclass(frozen=True)
class Entry:
    """One agent, or one training seed of the model, on one seed's test tasks."""

    agent: str
    eval_seed: int
    # What it is. Entries with one name must agree on this, or they cannot be pooled.
    definition: dict[str, Any]
    # What came of it: its tuned constants, or its checkpoint.
    details: dict[str, Any]
    scores: Scores
    # In batches, further scores of each task, by the names in `MORE`.
    more: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def is_model(self) -> bool:
        return "checkpoint" in self.details

    @property
    def is_untuned_model(self) -> bool:
        return self.is_model and "tuned" not in self.details

    def description(self) -> dict[str, Any]:
        return {
            key: value for key, value in vars(self).items() if key not in ("scores", "more")
        }


@dataclass(frozen=True)
class Results:
    # The task, the run's length, and the episodes at which curves are sampled.
    protocol: dict[str, Any]
    entries: list[Entry]

    def by_agent(self) -> dict[str, list[Entry]]:
        agents = dict.fromkeys(entry.agent for entry in self.entries)
        return {name: [e for e in self.entries if e.agent == name] for name in agents}

    def fingerprint(self) -> str:
        return _digest(self._header().encode())[:16].decode()

    def write(self, path: Path) -> None:
        table = pa.concat_tables(_rows(*numbered) for numbered in enumerate(self.entries))
        sink = pa.BufferOutputStream()
        header = self._header().encode()
        # Parquet's own checksums cover only the pages of data.
        table = table.replace_schema_metadata({"dpt": header, "sha256": _digest(header)})
        pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
        write_atomically(path, sink.getvalue().to_pybytes())

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(
                f"{path.parent} is not a finished evaluation: it has no {path.name}"
            )
        try:
            table = pq.read_table(path, page_checksum_verification=True)
            header = _checked_header(table.schema.metadata)
        except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
            raise InputError(f"{path} is damaged; delete it and evaluate again") from None
        if header["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {header['format_version']}, "
                f"and this dpt reads {FORMAT_VERSION}"
            )
        numbers = to_numpy(table["entry"])
        columns = [
            to_numpy(table[name]) for name in ("regret_curve", "return", "kl", "mistakes")
        ]
        # Release 0.1.0 did not keep them.
        kept = "episode_returns" in table.column_names
        columns.append(to_numpy(table["episode_returns"]) if kept else columns[0] * np.nan)
        # Nor did releases up to 0.4.0 keep these.
        named = "cluster" in table.column_names
        columns.append(to_numpy(table["cluster"]) if named else np.full(len(table), FRESH))
        more = {name: to_numpy(table[name]) for name in MORE if name in table.column_names}
        entries = [
            Entry(
                **described,
                scores=Scores(*(c[numbers == number] for c in columns)),
                more={name: c[numbers == number] for name, c in more.items()},
            )
            for number, described in enumerate(header["entries"])
        ]
        return cls(header["protocol"], entries)

    def _header(self) -> str:
        described = [entry.description() for entry in self.entries]
        header = {"protocol": self.protocol, "entries": described}
        return json.dumps({"format_version": FORMAT_VERSION, **header})


def case_path(folder: Path, index: int) -> Path:
    return folder / f"case-{index + 1}.parquet"


def read_cases(folder: Path) -> list[Results]:
    """Return an evaluation's results, or those of each case of a study."""
    if not case_path(folder, 0).exists():
        return [Results.read(folder / RESULTS)]
    count = Results.read(case_path(folder, 0)).protocol["cases"]
    return [Results.read(case_path(folder, index)) for index in range(count)]


def write_cases(cases: Sequence[Results], folder: Path) -> None:
    for index, case in enumerate(cases):
        case.write(case_path(folder, index) if "study" in case.protocol else folder / RESULTS)


def _rows(number: int, entry: Entry) -> pa.Table:
    scores = entry.scores
    tasks = len(entry.scores.returns)
    return pa.table(
        {
            "entry": np.full(tasks, number),
            "agent": pa.repeat(entry.agent, tasks),
            "task": np.arange(tasks),
            "cluster": scores.cluster,
            "regret": pa.array(scores.regret, from_pandas=True),
            "return": scores.returns,
            "kl": pa.array(scores.kl, from_pandas=True),
            "mistakes": from_numpy(scores.mistakes),
            "regret_curve": from_numpy(scores.curve),
            "episode_returns": from_numpy(scores.episode_returns),
            **entry.more,
        }
    )


def _digest(header: bytes) -> bytes:
    return hashlib.sha256(header).hexdigest().encode()


def _checked_header(metadata: dict[bytes, bytes]) -> dict[str, Any]:
    # Releases up to 0.4.0 kept no checksum.
    header = metadata[b"dpt"]
    if metadata not in ({b"dpt": header}, {b"dpt": header, b"sha256": _digest(header)}):
        raise ValueError
    return json.loads(header)
