"""An output folder belongs to one run, which may be shared among several processes."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from baselines.errors import InputError
from data_gen.io.share import WHOLE, Share
from data_gen.io.storage import PARTIAL, first_difference, read_json, write_json

# Says which run an output folder belongs to.
OWNER = "run.json"
LOCK = ".lock"


def check_output(
    folder: Path,
    command: str,
    settings: Mapping[str, Any],
    inputs: Mapping[str, Any] | None = None,
) -> None:
    """Refuse a folder unless it is new, empty, or holds this very run.

    `inputs` is what was found outside the settings. It counts where both runs have it.
    """
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file; --out needs a folder")
    if not (folder / OWNER).exists():
        names = sorted(path.name for path in folder.iterdir())
        if others := [n for n in names if not n.startswith(LOCK) and not n.endswith(PARTIAL)]:
            raise InputError(
                f"{folder} holds other files, such as {others[0]}; choose a new or empty --out"
            )
        return
    owner = read_json(folder / OWNER, 1, "command", "settings")
    then = owner.get("inputs", {})
    now = dict(inputs or {})
    if owner["command"] != command:
        cause = f"it was written by `dpt {owner['command']}`"
    else:
        # A default may follow an input, as `eval.window` follows the checkpoint's.
        here = json.loads(json.dumps(settings))
        cause = first_difference(now | owner["settings"], now | here)
    changed = [name for name in now if then.get(name, now[name]) != now[name]]
    if changed and not cause:
        cause = f"{changed[0]} has changed since"
    if cause:
        raise InputError(f"{folder} holds a different run: {cause}; choose another --out")


@contextmanager
def claim_output(
    folder: Path,
    command: str,
    settings: Mapping[str, Any],
    share: Share = WHOLE,
    inputs: Mapping[str, Any] | None = None,
) -> Iterator[None]:
    """Take a folder, and keep out every process but those with the run's other shares."""
    check_output(folder, command, settings, inputs)
    folder.mkdir(parents=True, exist_ok=True)
    suffix = f"-of-{share.count}"
    own = folder / (LOCK if share == WHOLE else f"{LOCK}-{share.index}{suffix}")
    with ExitStack() as held:
        with taking_turns(folder):
            locks = {folder / LOCK, *folder.glob(f"{LOCK}-*-of-*")} - {own}
            try:
                for rival in (lock for lock in locks if not lock.name.endswith(suffix)):
                    with FileLock(rival, blocking=False):
                        pass
                held.enter_context(FileLock(own, blocking=False))
            except Timeout:
                raise InputError(f"another process is writing to {folder}") from None
            check_output(folder, command, settings, inputs)
            if not (folder / OWNER).exists():
                owner = {"format_version": 1, "command": command, "settings": settings}
                write_json(folder / OWNER, owner | ({"inputs": inputs} if inputs else {}))
        yield


def taking_turns(folder: Path) -> BaseFileLock:
    """Guard the files that all of a run's processes write."""
    return FileLock(folder / f"{LOCK}-turn")
