"""Where the checkpoints that ship with dpt lie."""

from pathlib import Path

from data_gen.io.storage import as_path
from dpt.model.batch_explorer import RECORD, BatchExplorer

PACKAGE = Path(__file__).parent.parent
# In a wheel, and in a clone.
HOMES = PACKAGE / "checkpoints", PACKAGE.parent / "experiments" / "checkpoints"
# The explorers for batches, by their aims.
AB_TESTS = {"reward": "ab_test", "best": "ab_test_best"}


def shipped(name: str) -> Path:
    return next((home for home in HOMES if (home / name).is_dir()), HOMES[0]) / name


def find_batch_explorer(given: object) -> BatchExplorer | None:
    """Return None if it is anything else. A folder comes first."""
    folder = as_path(given, "model")
    if (
        not (folder / RECORD).exists()
        and isinstance(given, str)
        and given.lower() in AB_TESTS.values()
    ):
        folder = shipped(given.lower())
    return BatchExplorer.load(folder) if (folder / RECORD).exists() else None
