"""The folder of an evaluation or a study: what it keeps from earlier calls, and its report."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import yaml

from data_gen.io.jobs import JobFolder
from data_gen.io.ownership import taking_turns
from data_gen.io.share import is_lead
from data_gen.io.storage import write_atomically
from data_gen.tasks.base import Family
from dpt.commands import capacity
from dpt.commands.checkpoints import Checkpoints
from dpt.commands.claiming import claiming, refuse_sharing
from dpt.commands.own_inputs import rests_on_own_code
from dpt.commands.report import write_report
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.evaluation.curves import curves_of
from dpt.evaluation.results import RESULTS, Results, case_path, read_cases
from dpt.evaluation.summary import Summary, summarise
from dpt.model.lineage import network_of
from dpt.runtime import distributed

# Holds finished jobs until the results are whole.
JOBS = ".jobs"
# Plays a share of what a folder lacks, and writes its results there once they are whole.
Play = Callable[[Path, JobFolder], None]


def fill_folder(
    recipe: Recipe,
    out: Path,
    command: str,
    settings: Settings,
    records: Checkpoints,
    play: Play,
    shifted: Sequence[Family] = (),
    *,
    reports: bool = True,
    **more_identity: str,
) -> Summary | None:
    """Claim the folder, play and report. Returns None if another process is to report."""
    if command != "eval":
        refuse_sharing(recipe, command)
    recipe.task.check_installed()
    networks = [record.settings for record in records.values()]
    workers = capacity.for_evaluation(recipe, networks).workers
    identity = settings | more_identity | _identity(records)
    inputs: Settings = {
        f"the task of shift {number}": task.facts().get("fingerprint")
        for number, task in enumerate(shifted, start=1)
        if task.external
    }
    if len(windows := {network.window for network in networks}) == 1 and all(windows):
        inputs["model"] = {"window": windows.pop()}

    with claiming(recipe, out, command, identity, recipe.share, inputs):
        resolved = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None)
        with taking_turns(out):
            write_atomically(out / "recipe.yaml", resolved.encode())
        jobs = JobFolder(out / JOBS, workers, recipe.share)
        if rests_on_own_code(settings, recipe.task, *shifted) or (
            records and recipe.named_code
        ):
            _play_afresh(recipe, out, play, jobs)
        elif not (out / RESULTS).exists():
            play(out, jobs)
        with taking_turns(out):
            reports = reports and is_lead() and _has_results(out)
            summary = write_report(read_cases(out), out) if reports else None
        # A job array's other shards may still be reading them.
        if is_lead() and not recipe.shard:
            shutil.rmtree(out / JOBS, ignore_errors=True)
        return summary


def write_results(recipe: Recipe, results: Results, out: Path, step: int = 0) -> None:
    from dpt.reporting.tracking import Tracker

    with Tracker(out, "eval", recipe.settings("eval")) as tracker:
        tracker.log_summary(step, summarise(results, network_of), curves_of(results))
    results.write(out / RESULTS)


def _identity(records: Checkpoints) -> Settings:
    named = [[name, record.fingerprint] for name, record in records.items()]
    if len(records) == 1 and all(name == record.kind for name, record in records.items()):
        return {"checkpoint": named[0][1]}
    # A list, because the first is the reference.
    return {"checkpoints": named} if named else {}


def _play_afresh(recipe: Recipe, out: Path, play: Play, shared: JobFolder) -> None:
    """The user's code may have changed, so play aside, and then replace the old results."""
    aside = out / JOBS / f"afresh-{recipe.shard.index if recipe.shard else 'all'}"
    if is_lead():
        shutil.rmtree(aside, ignore_errors=True)
        aside.mkdir(parents=True)
    distributed.wait()
    if not recipe.shard:
        jobs = JobFolder(aside / JOBS, shared.workers, recipe.share)
    elif _has_results(out):
        # The other shards' jobs are as old as the results.
        jobs = JobFolder(aside / JOBS, shared.workers)
    else:
        jobs = JobFolder(shared.path, shared.workers, recipe.share, made=set())
    play(aside, jobs)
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
