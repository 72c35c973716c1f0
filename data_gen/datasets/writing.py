"""Writing a dataset, shard by shard."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from baselines.errors import InputError
from data_gen.collect import Columns, Source
from data_gen.datasets import reading as dataset
from data_gen.datasets import shards
from data_gen.io.cards import write_dataset_card
from data_gen.io.jobs import Job, JobFolder
from data_gen.io.ownership import claim_output, taking_turns
from data_gen.io.parallel import in_parallel
from data_gen.io.share import WHOLE, Share
from data_gen.io.storage import CODE_VERSION, checksum, write_json
from data_gen.seeding import block_sizes, stream
from data_gen.tasks.base import Split

# Each shard has its own random stream, so changing this changes the data.
SHARD_TASKS = 2000


def held_out(tasks: int) -> int:
    """One task in twenty, up to a shard, validates."""
    return min(max(tasks // 20, 1), SHARD_TASKS)


def collect_shard(
    source: Source, seed: int, split: Split, index: int, size: int
) -> list[tuple[str, Columns]]:
    return source.collect(split, size, stream(seed, split, "data", index))


def write_dataset(
    out: Path,
    source: Source,
    tasks: int,
    seed: int,
    settings: Mapping[str, Any],
    workers: int | None = None,
    share: Share = WHOLE,
    own_code: bool = False,
) -> bool:
    """Write this share of the shards, where `out` lacks them. Return whether it has them all.

    `settings` describes the other arguments; a folder made with others is refused. They
    cannot describe the user's `own_code`, so with that, finished shards are made again to see
    that they are the same.
    """
    sizes: dict[Split, int] = {"validation": held_out(tasks), "train": tasks - held_out(tasks)}
    plan = {
        f"{split}-{index:05}.parquet": (split, index, size)
        for split, total in sizes.items()
        for index, size in enumerate(block_sizes(total, SHARD_TASKS))
    }
    blank: dict[str, Any] = {
        "format_version": dataset.FORMAT_VERSION,
        "code_version": CODE_VERSION,
        "settings": settings,
        "spaces": asdict(source.problem.spaces),
        "steps": source.problem.steps,
        "shards": {
            name: {"split": split, "tasks": size, "sha256": None}
            for name, (split, _, size) in plan.items()
        },
    }
    jobs = {name: partial(_make_shard, source, seed, *shard) for name, shard in plan.items()}
    with claim_output(out, "generate", settings, share):
        own = share.of(list(plan))
        manifest = _record(out, blank, {})
        kept = {name: checksum(out / name) for name in own if (out / name).exists()}
        for name, found in kept.items():
            dataset.check_shard(out / name, found, manifest["shards"][name]["sha256"] or found)
        # A shard is whole once it has its name, even if a kill kept it out of the manifest.
        _record(out, blank, kept)
        if own_code:
            checks = [partial(_require_same, out / name, jobs[name]) for name in kept]
            list(in_parallel(checks, workers, "Checking"))
        JobFolder(out, workers, share).run(
            jobs, "Generating", then=lambda n: _record(out, blank, {n: checksum(out / n)})
        )
        manifest = _record(out, blank, {})
        if finished := all(entry["sha256"] for entry in manifest["shards"].values()):
            with taking_turns(out):
                write_dataset_card(out, manifest)
        return finished


def _record(out: Path, blank: dict[str, Any], checksums: Mapping[str, str]) -> dict[str, Any]:
    """Add these shards to the manifest, which other processes may be adding to."""
    with taking_turns(out):
        manifest = dataset.read_manifest(out) if (out / dataset.MANIFEST).exists() else blank
        for name, found in checksums.items():
            manifest["shards"][name]["sha256"] = found
        if checksums or manifest is blank:
            write_json(out / dataset.MANIFEST, manifest)
    return manifest


def _require_same(shard: Path, make: Job) -> None:
    if not pq.read_table(pa.BufferReader(make())).equals(pq.read_table(shard)):
        raise InputError(
            f"{shard.parent} holds a different run: your code now makes other data than "
            f"{shard.name}. It or a file that it reads has changed, or it draws from a "
            "generator that it was not given; choose another --out"
        )


def _make_shard(source: Source, seed: int, split: Split, index: int, size: int) -> bytes:
    return shards.encode(collect_shard(source, seed, split, index, size))
