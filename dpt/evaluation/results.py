"""Per-task results, on disk and merged. Every table and figure derives from these."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from baselines.errors import InputError
from data_gen.shards import from_numpy, to_numpy
from data_gen.storage import first_difference, write_atomically
from dpt.evaluation.scoring import Scores

FORMAT_VERSION = 1
RESULTS = "results.parquet"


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

    def description(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "scores"}


@dataclass(frozen=True)
class Results:
    # The task, the run's length, and the episodes at which curves are sampled.
    protocol: dict[str, Any]
    entries: list[Entry]

    def by_agent(self) -> dict[str, list[Entry]]:
        agents = dict.fromkeys(entry.agent for entry in self.entries)
        return {name: [e for e in self.entries if e.agent == name] for name in agents}

    def fingerprint(self) -> str:
        return hashlib.sha256(self._header().encode()).hexdigest()[:16]

    def write(self, path: Path) -> None:
        table = pa.concat_tables(_rows(*numbered) for numbered in enumerate(self.entries))
        sink = pa.BufferOutputStream()
        table = table.replace_schema_metadata({"dpt": self._header()})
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
            header = json.loads(table.schema.metadata[b"dpt"])
        except (OSError, ValueError, KeyError, TypeError):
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
        entries = [
            Entry(**described, scores=Scores(*(c[numbers == number] for c in columns)))
            for number, described in enumerate(header["entries"])
        ]
        return cls(header["protocol"], entries)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Pool evaluations, provided that every agent still meets the same tasks."""
        entries: dict[tuple[str, int, str | None], Entry] = {}
        for part in parts:
            _require_same(parts[0].protocol, part.protocol, "the evaluations")
            for entry in part.entries:
                key = entry.agent, entry.eval_seed, entry.details.get("checkpoint")
                # A baseline that two runs share has the same scores in both.
                kept = entries.setdefault(key, entry)
                _require_same(kept.definition, entry.definition, f"the {entry.agent} agents")
        merged = cls(parts[0].protocol, list(entries.values()))

        everyone = {(e.eval_seed, len(e.scores.returns)) for p in parts for e in p.entries}
        for name, group in merged.by_agent().items():
            for entry in group:
                _require_same(group[0].definition, entry.definition, f"the {name} agents")
            if {(e.eval_seed, len(e.scores.returns)) for e in group} != everyone:
                raise InputError(
                    f"cannot merge: {name} did not meet all of the test tasks; "
                    "give the runs the same eval.seed and eval.tasks"
                )
        return merged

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
    scores, tasks = entry.scores, len(entry.scores.returns)
    return pa.table(
        {
            "entry": np.full(tasks, number),
            "agent": pa.repeat(entry.agent, tasks),
            "task": np.arange(tasks),
            "regret": pa.array(scores.regret, from_pandas=True),
            "return": scores.returns,
            "kl": pa.array(scores.kl, from_pandas=True),
            "mistakes": from_numpy(scores.mistakes),
            "regret_curve": from_numpy(scores.curve),
            "episode_returns": from_numpy(scores.episode_returns),
        }
    )


def _require_same(first: dict[str, Any], second: dict[str, Any], what: str) -> None:
    if difference := first_difference(first, second):
        raise InputError(f"cannot merge, because {what} differ: {difference}")
