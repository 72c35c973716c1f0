"""How much memory is free, and how much a thing holds."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from baselines.errors import InputError
from dpt.runtime import distributed

# For cgroups v2 and v1: the controller, its limit and usage, and the prefix of its statistics.
CGROUPS = (
    ("", "memory.max", "memory.current", ""),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def free_memory() -> float:
    """This process's part of it, in bytes."""
    free = min([psutil.virtual_memory().available, *room_in_cgroups()])
    return free / distributed.on_this_machine().count


def room_in_cgroups(root: Path = Path("/")) -> Iterator[int]:
    """Yield the bytes left under each limit that a container or a scheduler has set."""
    listing = root / "proc/self/cgroup"
    lines = (
        [line.split(":", 2) for line in listing.read_text().splitlines()]
        if listing.exists()
        else []
    )
    groups = {name: Path(group) for _, names, group in lines for name in names.split(",")}
    for controller, limit, usage, prefix in CGROUPS:
        group = groups.get(controller, Path("/"))
        # Any ancestor may hold the limit, and a container sees its own group as the top.
        for each in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controller / each.relative_to("/")
            # A group without a limit has no such files, or says "max".
            with suppress(OSError, ValueError):
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # The kernel gives up its cache of files on demand.
                cache = sum(
                    int(stats.get(f"{prefix}{k}_file", 0)) for k in ("active", "inactive")
                )
                yield max(room + cache, 0)


def require(needed: float, what: str, remedy: str, free: float | None = None) -> None:
    if needed > (free := free or free_memory()):
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free; {remedy}"
        )


def held_bytes(thing: object, seen: set[int] | None = None) -> int:
    """Count the arrays and tensors in `thing`, its lists and our own objects within it."""
    seen = set() if seen is None else seen
    if id(thing) in seen:
        return 0
    seen.add(id(thing))
    if isinstance(size := getattr(thing, "nbytes", None), int):
        return size
    is_ours = type(thing).__module__.startswith(("baselines.", "data_gen."))
    attributes = getattr(thing, "__dict__", {}) if is_ours else {}
    public = [part for name, part in attributes.items() if not name.startswith("_")]
    return sum(
        held_bytes(p, seen) for p in (thing if isinstance(thing, list | tuple) else public)
    )
