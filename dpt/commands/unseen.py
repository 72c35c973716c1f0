"""Test tasks that checkpoints never trained on, however their own tasks were split."""

from collections.abc import Collection, Iterator

from data_gen.io.own_code import typed
from data_gen.own.function import OwnFamily
from data_gen.own.splits import SplitFamily, Stored
from data_gen.own.subclass import OwnClass
from data_gen.tasks.base import Family
from dpt.config.agents import FACTS
from dpt.config.changes import combinations
from dpt.config.families import family_name
from dpt.config.reading import merge
from dpt.model.folder import CheckpointRecord
from dpt.model.lineage import Stage, stages


def unseen_by(records: Collection[CheckpointRecord], task: Family) -> Family:
    """Return the family to test on. If nothing unseen is left, `memory_of` says so."""
    if not records or not isinstance(task, SplitFamily):
        return task
    trainings = [stage for record in records for stage in stages(record.recipe)]
    return task.apart_from([each for stage in trainings for each in _tasks(stage)])


def memory_of(task: Family) -> str:
    """Return "memorised" or "may have memorised", unless the test tasks are unseen."""
    return task.pool.met if isinstance(task, SplitFamily) and task.pool else ""


def memory_of_rows(record: CheckpointRecord, task: Family) -> str:
    """The same, for test tasks that are new but made of rows that it has trained on."""
    if not isinstance(task, OwnFamily | OwnClass) or (table := task.lookup_table) is None:
        return ""
    memory = ""
    for trained in (each for stage in stages(record.recipe) for each in _tasks(stage)):
        facts = trained.get(FACTS, {})
        is_same_task = facts.get("fingerprint") == task.facts()["fingerprint"]
        if is_same_task or table.has_any(facts.get("lookup_table", [])):
            return "memorised" if table.is_sure else "may have memorised"
        # Older records name no rows, and other arguments may have drawn from the same ones.
        if "lookup_table" not in facts and trained["family"] == task.family:
            memory = "may have memorised"
    return memory


def _tasks(stage: Stage) -> Iterator[Stored]:
    if "mixed" in stage:
        yield from stage["mixed"]
        return
    # Without the mix's own records, all that is known of its tasks is their options.
    for point in combinations(stage.get("finetune", {}).get("mix")):
        change = typed(point.get("task", {}))
        task = merge({k: v for k, v in stage["task"].items() if k != FACTS}, change)
        yield task | {"family": family_name(task["family"])} if change else stage["task"]
