"""One sitting of an evaluation or a study: what it keeps from earlier ones, and its report."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import yaml

from data_gen.io.ownership import taking_turns
from data_gen.io.share import is_lead
from data_gen.io.storage import write_atomically
from data_gen.tasks.base import Family
from dpt.commands import capacity
from dpt.commands.claiming import claiming, refuse_sharing
from dpt.commands.own_inputs import rests_on_own_code
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.evaluation.results import RESULTS, Results, case_path, read_cases
from dpt.evaluation.summary import Summary
from dpt.model.folder import CheckpointRecord
from dpt.runtime import distributed
from dpt.runtime.jobs import FOLDER, JobStore

# Plays a share of what a folder lacks, and writes its results there once they are whole.
Play = Callable[[Path, JobStore], None]


def judge(
    recipe: Recipe,
    out: Path,
    command: str,
    settings: Settings,
    record: CheckpointRecord | None,
    play: Play,
    shifted: Sequence[Family] = (),
    **more_identity: str,
) -> Summary | None:
    """Claim the folder, play and report. Returns None if another process is to report."""
    if command != "eval":
        refuse_sharing(recipe, command)
    recipe.task.check_installed()
    workers = capacity.for_evaluation(recipe, record.settings if record else None).workers
    identity = settings | more_identity | ({"checkpoint": record.fingerprint} if record else {})
    inputs: Settings = {
        f"the task of shift {number}": task.facts().get("fingerprint")
        for number, task in enumerate(shifted, start=1)
        if task.external
    }
    if record and record.settings.window:
        inputs["model"] = {"window": record.settings.window}

    with claiming(recipe, out, command, identity, recipe.share, inputs):
        resolved = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None)
        with taking_turns(out):
            write_atomically(out / "recipe.yaml", resolved.encode())
        store = JobStore(out / FOLDER, workers, recipe.share)
        if rests_on_own_code(settings, recipe.task, *shifted):
            _play_afresh(recipe, out, play, store)
        elif not (out / RESULTS).exists():
            play(out, store)
        with taking_turns(out):
            reports = is_lead() and _has_results(out)
            summary = write_report(read_cases(out), out) if reports else None
        # A job array's other shards may still be reading them.
        if is_lead() and not recipe.shard:
            shutil.rmtree(out / FOLDER, ignore_errors=True)
        return summary


def write_report(cases: Sequence[Results], out: Path) -> Summary:
    from dpt.reporting import report

    return report.write_report(cases, out)


def _play_afresh(recipe: Recipe, out: Path, play: Play, shared: JobStore) -> None:
    """The user's code may have changed, so play aside, and then replace the old results."""
    aside = out / FOLDER / f"afresh-{recipe.shard.index if recipe.shard else 'all'}"
    if is_lead():
        shutil.rmtree(aside, ignore_errors=True)
        aside.mkdir(parents=True)
    distributed.wait()
    if not recipe.shard:
        store = JobStore(aside / FOLDER, shared.workers, recipe.share)
    elif _has_results(out):
        # The other jobs' results are as old as the results.
        store = JobStore(aside / FOLDER, shared.workers)
    else:
        store = JobStore(shared.folder, shared.workers, recipe.share, made=set())
    play(aside, store)
    distributed.wait()
    if is_lead():
        with taking_turns(out):
            for path in sorted(aside.rglob("*")):
                name = path.relative_to(aside)
                if not name.parts[0].startswith(".") and (path.is_symlink() or path.is_file()):
                    (out / name).parent.mkdir(parents=True, exist_ok=True)
                    path.replace(out / name)
        shutil.rmtree(aside, ignore_errors=True)


def _has_results(out: Path) -> bool:
    return (out / RESULTS).exists() or case_path(out, 0).exists()
