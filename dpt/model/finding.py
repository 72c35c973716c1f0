"""From what the user calls a checkpoint to its folder: a path, a name, or a Hub ID."""

import re
from pathlib import Path

from baselines.errors import InputError
from data_gen.io.storage import as_path
from dpt.model.folder import FILES, RECORD, CheckpointRecord, read_record
from dpt.model.shipped import find_batch_explorer, shipped

NAMED = ("generalist", "gaussian_bandit", "river")
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def find_record(given: object, what: str = "model") -> CheckpointRecord:
    """A folder comes first. Only text can be a name or an ID."""
    folder = as_path(given, what)
    if find_batch_explorer(given):
        raise InputError(
            f"{given} decides in batches; give the task a task.batch or task.batches"
        )
    if isinstance(given, str) and not (folder / RECORD).exists():
        if (name := given.lower()) in NAMED:
            folder = shipped(name)
        # A slip within a folder that exists is not sent anywhere.
        elif HUB_ID.fullmatch(given) and not folder.parent.exists():
            folder = _download(given)
        elif folder.name == given and not folder.exists():
            raise InputError(
                f"{given} is not a checkpoint: no folder has that name, and those that ship "
                f"are {', '.join(NAMED)}"
            )
    return read_record(folder)


def _download(repository: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, allow_patterns=[RECORD, *FILES]))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{repository} is not a checkpoint: there is no such folder, and the Hugging Face "
            f"Hub did not give it ({type(error).__name__})"
        ) from None
