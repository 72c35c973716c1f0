"""Writing files without ever losing what was there."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from baselines.errors import InputError
from data_gen.io.defaults import in_full

CODE_VERSION = version("decision-pretrained-transformer")
PARTIAL = ".partial"


def as_path(value: object, name: str) -> Path:
    """Read an argument that must name a file or a folder."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, and is {kind_of(value)}")
    return Path(value)


def kind_of(value: object) -> str:
    return "None" if value is None else f"of type {type(value).__name__}"


@contextmanager
def replacing(path: Path, writer: str = "") -> Iterator[Path]:
    """Yield a file to write. `path` stays as it was or gets all of it, whatever happens.

    Processes that may write one path at once must each name themselves as its `writer`.
    """
    partial = path.with_name(f".{path.name}{writer}{PARTIAL}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OSError(f"cannot write {path}: {cause}") from None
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


def first_difference(there: Any, here: Any, key: str = "") -> str:
    """Describe where two records' settings, or their sections `key`, first differ, if at all.

    Typing a default is no difference.
    """
    there, here = (in_full({key: each} if key else each) for each in (there, here))
    return _difference(there, here, "")


def _difference(there: Any, here: Any, key: str) -> str:
    """A setting is off by default when it is introduced, so one that is absent was off."""
    if isinstance(there, dict) and isinstance(here, dict):
        differences = (
            _difference(there.get(name), here.get(name), f"{key}.{name}".lstrip("."))
            for name in {**there, **here}
            if (name in there and name in here) or there.get(name) or here.get(name)
        )
        return next(filter(None, differences), "")
    return "" if there == here else f"{key} is {there} there and {here} here"
