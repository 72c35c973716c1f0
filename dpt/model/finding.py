"""From what the user calls a checkpoint to its folder: a path, a name, or a Hub address."""

from pathlib import Path

from baselines.errors import InputError
from data_gen.io.storage import as_path
from dpt.methods.ab_explorer import network as batch_explorer
from dpt.methods.ab_explorer.network import BatchExplorer
from dpt.model import hub
from dpt.model.folder import RECORD, CheckpointRecord, file_checksums, read_record

PACKAGE = Path(__file__).parent.parent
# Where those that ship lie: in a wheel, and in a clone.
HOMES = PACKAGE / "checkpoints", PACKAGE.parent / "experiments" / "checkpoints"
# The explorers for batches, by their aims.
AB_TESTS = {"reward": "ab_test", "best": "ab_test_best"}
NAMED = ("generalist", "gaussian_bandit", "river", *AB_TESTS.values())
RECORDS = {RECORD: file_checksums, batch_explorer.RECORD: batch_explorer.file_checksums}


def find_record(given: object, what: str = "model") -> CheckpointRecord:
    if _is_for_batches(folder := _find(given, what)):
        raise InputError(
            f"{given} decides in batches; give the task a task.batch or task.batches"
        )
    return read_record(folder)


def find_batch_explorer(given: object, remedy: str = "") -> BatchExplorer:
    if not _is_for_batches(folder := _find(given, "model")):
        raise InputError(f"{given} is not an explorer that was trained on batches{remedy}")
    return BatchExplorer.load(folder)


def decides_in_batches(given: object, what: str = "model") -> bool:
    return _is_for_batches(_folder(given, what))


def _folder(given: object, what: str) -> Path:
    """A folder comes before a shipped name. Only text can be a name or an address."""
    if hub.is_address(given):
        return hub.download(str(given), RECORDS)
    folder = as_path(given, what)
    if _is_checkpoint(folder) or not isinstance(given, str) or given.lower() not in NAMED:
        return folder
    name = given.lower()
    return next((home for home in HOMES if (home / name).is_dir()), HOMES[0]) / name


def _find(given: object, what: str) -> Path:
    if _is_checkpoint(folder := _folder(given, what)):
        return folder
    cause = f"it has no {RECORD}"
    if inside := [str(each) for each in sorted(folder.glob("*/")) if _is_checkpoint(each)]:
        cause = f"did you mean {' or '.join(inside[:3])}?"
    elif folder.name == given and not folder.exists():
        cause = f"no folder has that name, and those that ship are {', '.join(NAMED)}"
    elif not folder.exists():
        cause = "there is no such folder"
        if hub.REPOSITORY.fullmatch(str(given).partition("@")[0]):
            cause += f"; on the Hugging Face Hub it is {hub.SCHEME}{given} ({hub.FORM})"
        elif str(given).lower().startswith(("hf:", "http:", "https:")):
            cause += f"; for the Hugging Face Hub, give text of the form {hub.FORM}"
    raise InputError(f"{given} is not a checkpoint: {cause}")


def _is_checkpoint(folder: Path) -> bool:
    return any((folder / record).exists() for record in RECORDS)


def _is_for_batches(folder: Path) -> bool:
    return (folder / batch_explorer.RECORD).exists()
