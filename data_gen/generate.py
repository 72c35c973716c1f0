"""Writing a dataset, shard by shard."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from data_gen import dataset, shards
from data_gen.cards import write_dataset_card
from data_gen.collect import Source
from data_gen.parallel import in_parallel
from data_gen.seeding import block_sizes, stream
from data_gen.storage import (
    CODE_VERSION,
    checksum,
    claim_output,
    write_atomically,
    write_json,
)
from data_gen.tasks.base import Split

# Each shard has its own random stream, so changing this changes the data.
SHARD_TASKS = 2000


def write_dataset(
    out: Path,
    source: Source,
    tasks: int,
    seed: int,
    settings: Mapping[str, Any],
    workers: int | None = None,
) -> None:
    """Write the shards that `out` lacks. One task in twenty, up to a shard, validates.

    `settings` describes the other arguments; a folder made with others is refused.
    """
    held_out = min(max(tasks // 20, 1), SHARD_TASKS)
    sizes: dict[Split, int] = {"validation": held_out, "train": tasks - held_out}
    plan = {
        f"{split}-{index:05}.parquet": (split, index, size)
        for split, total in sizes.items()
        for index, size in enumerate(block_sizes(total, SHARD_TASKS))
    }
    with claim_output(out, "generate", settings):
        manifest: dict[str, Any] = {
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
        if (out / dataset.MANIFEST).exists():
            manifest = dataset.read_manifest(out)
        entries = manifest["shards"]
        finished = [n for n in plan if entries[n]["sha256"] and (out / n).exists()]
        for name in finished:
            dataset.check_shard(out / name, entries[name]["sha256"])

        missing = [name for name in plan if name not in finished]
        jobs = [partial(_make_shard, source, seed, *plan[name]) for name in missing]
        for content, name in zip(
            in_parallel(jobs, workers, "Generating"), missing, strict=True
        ):
            write_atomically(out / name, content)
            entries[name]["sha256"] = checksum(out / name)
            write_json(out / dataset.MANIFEST, manifest)
        write_dataset_card(out, manifest)


def _make_shard(source: Source, seed: int, split: Split, index: int, size: int) -> bytes:
    parts = source.collect(split, size, stream(seed, split, "data", index))
    return shards.encode(parts)
