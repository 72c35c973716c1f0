"""Noticing edits to a checkpoint. Its record has a checksum of each file, and of itself."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from baselines.errors import InputError
from data_gen.io.storage import checksum

KEY = "record_sha256"
# Up to this version, records had none.
LAST_WITHOUT = (0, 6, 0)


def with_checksum(record: Mapping[str, Any]) -> dict[str, Any]:
    return {**record, KEY: _checksum(json.loads(json.dumps(record)))}


def check_record(record: Mapping[str, Any], path: Path) -> None:
    if KEY not in record and _is_from_before(str(record.get("code_version", "0"))):
        return
    if record.get(KEY) != _checksum(record):
        raise damaged(path, "has changed since it was saved")


def check_files(folder: Path, checksums: Mapping[str, str]) -> None:
    for name, expected in checksums.items():
        if not (folder / name).exists():
            raise damaged(folder / name, "is missing")
        if checksum(folder / name) != expected:
            raise damaged(folder / name, "has changed since it was saved")


def damaged(path: Path, fault: str) -> InputError:
    return InputError(f"checkpoint {path.parent} is damaged: {path.name} {fault}")


def _checksum(record: Mapping[str, Any]) -> str:
    """It covers the values, so spaces and line endings may change."""
    values = {key: value for key, value in record.items() if key != KEY}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _is_from_before(version: str) -> bool:
    return tuple(int(part) for part in version.split(".") if part.isdecimal()) <= LAST_WITHOUT
