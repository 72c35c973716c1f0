"""From what the user calls a checkpoint to its folder: a path, a name, or a Hub ID."""

import re
from pathlib import Path

from baselines.errors import InputError
from data_gen.io.storage import as_path
from dpt.model import batch_explorer
from dpt.model.batch_explorer import BatchExplorer
from dpt.model.folder import FILES, RECORD, CheckpointRecord, read_record

PACKAGE = Path(__file__).parent.parent
# Where those that ship lie: in a wheel, and in a clone.
HOMES = PACKAGE / "checkpoints", PACKAGE.parent / "experiments" / "checkpoints"
# The explorers for batches, by their aims.
AB_TESTS = {"reward": "ab_test", "best": "ab_test_best"}
NAMED = ("generalist", "gaussian_bandit", "river", *AB_TESTS.values())
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def find_record(given: object, what: str = "model") -> CheckpointRecord:
    if decides_in_batches(given, what):
        raise InputError(
            f"{given} decides in batches; give the task a task.batch or task.batches"
        )
    return read_record(_find(given, what))


def find_batch_explorer(given: object, remedy: str = "") -> BatchExplorer:
    if not decides_in_batches(folder := _find(given, "model")):
        raise InputError(f"{given} is not an explorer that was trained on batches{remedy}")
    return BatchExplorer.load(folder)


def decides_in_batches(given: object, what: str = "model") -> bool:
    return (_local(given, what) / batch_explorer.RECORD).exists()


def _local(given: object, what: str) -> Path:
    """A folder comes first. Only text can be a name."""
    folder = as_path(given, what)
    if _is_checkpoint(folder) or not isinstance(given, str) or given.lower() not in NAMED:
        return folder
    name = given.lower()
    return next((home for home in HOMES if (home / name).is_dir()), HOMES[0]) / name


def _find(given: object, what: str) -> Path:
    if _is_checkpoint(folder := _local(given, what)):
        return folder
    # A slip within a folder that exists is not sent anywhere.
    if isinstance(given, str) and HUB_ID.fullmatch(given) and not folder.parent.exists():
        return _download(given)
    cause = f"it has no {RECORD}"
    if inside := [str(each) for each in sorted(folder.glob("*/")) if _is_checkpoint(each)]:
        cause = f"did you mean {' or '.join(inside[:3])}?"
    elif folder.name == given and not folder.exists():
        cause = f"no folder has that name, and those that ship are {', '.join(NAMED)}"
    raise InputError(f"{given} is not a checkpoint: {cause}")


def _is_checkpoint(folder: Path) -> bool:
    return (folder / RECORD).exists() or (folder / batch_explorer.RECORD).exists()


def _download(repository: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, allow_patterns=[RECORD, *FILES]))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{repository} is not a checkpoint: there is no such folder, and the Hugging Face "
            f"Hub did not give it ({type(error).__name__})"
        ) from None
