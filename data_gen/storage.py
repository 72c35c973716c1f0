"""Writing files and folders without ever losing what was there."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from baselines.errors import InputError

CODE_VERSION = version("decision-pretrained-transformer")
# Says which run an output folder belongs to.
OWNER = "run.json"
LOCK = ".lock"
PARTIAL = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write. `path` stays as it was or gets all of it, whatever happens."""
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")


def read_json(path: Path, format_version: int, *keys: str) -> dict[str, Any]:
    """Read one of our records, which must have this version and these keys."""
    try:
        content = json.loads(path.read_bytes())
        found = content["format_version"]
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or was not written by dpt") from None
    if found != format_version:
        raise InputError(
            f"{path} has format version {found}, and this dpt reads {format_version}"
        )
    if missing := [key for key in keys if key not in content]:
        raise InputError(f"{path} is damaged: it has no '{missing[0]}'")
    return content


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_output(folder: Path, command: str, settings: Mapping[str, Any]) -> None:
    """Refuse a folder unless it is new, empty, or holds this very run."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file; --out needs a folder")
    if not (folder / OWNER).exists():
        names = sorted(path.name for path in folder.iterdir())
        if others := [n for n in names if n != LOCK and not n.endswith(PARTIAL)]:
            raise InputError(
                f"{folder} holds other files, such as {others[0]}; choose a new or empty --out"
            )
        return
    owner = read_json(folder / OWNER, 1, "command", "settings")
    if owner["command"] != command:
        cause = f"it was written by `dpt {owner['command']}`"
    else:
        cause = first_difference(owner["settings"], json.loads(json.dumps(settings)))
    if cause:
        raise InputError(f"{folder} holds a different run: {cause}; choose another --out")


@contextmanager
def claim_output(folder: Path, command: str, settings: Mapping[str, Any]) -> Iterator[None]:
    """Take a folder for one run, and keep other processes out meanwhile."""
    check_output(folder, command, settings)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is writing to {folder}") from None
    with lock:
        check_output(folder, command, settings)
        if not (folder / OWNER).exists():
            owner = {"format_version": 1, "command": command, "settings": settings}
            write_json(folder / OWNER, owner)
        yield


def first_difference(there: Any, here: Any, key: str = "") -> str:
    """Describe where two nested settings first differ, or return an empty string.

    A setting is off by default when it is introduced, so one that is absent was off.
    """
    if isinstance(there, dict) and isinstance(here, dict):
        differences = (
            first_difference(there.get(name), here.get(name), f"{key}.{name}".lstrip("."))
            for name in {**there, **here}
            if (name in there and name in here) or there.get(name) or here.get(name)
        )
        return next(filter(None, differences), "")
    return "" if there == here else f"{key} is {there} there and {here} here"
