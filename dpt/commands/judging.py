"""The commands that judge agents, and that report on them."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import cast

from baselines.errors import InputError
from data_gen.io.ownership import claim_output
from data_gen.io.storage import as_path
from data_gen.io.tables import Tabular
from dpt.agents.advice import Advice, advise
from dpt.agents.assumed_task import AssumedTask
from dpt.commands.arguments import command
from dpt.commands.sitting import judge, write_report
from dpt.config.compatibility import check_offline, check_playing, require_pretrainable
from dpt.config.families import task_difference
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.config.shifts import read_shifts
from dpt.evaluation.results import Results, read_cases, write_cases
from dpt.evaluation.summary import Summary
from dpt.evaluation.unseen import unseen_by
from dpt.model.folder import CheckpointRecord, read_record
from dpt.runtime.jobs import JobStore


@command
def evaluate(
    recipe: Recipe, out: str | Path, model: str | Path | None = None
) -> Summary | None:
    """Tune the baselines, run them and the model on the same tasks, and report.

    Returns the content of `summary.json`, or None if another process is to write it.
    """
    record = _checkpoint(recipe, model, "eval")
    recipe = replace(recipe, task=unseen_by(record, recipe.task))

    def play(folder: Path, store: JobStore) -> None:
        from dpt.evaluation.comparison import compare

        compare(recipe, record, folder, store)

    return judge(recipe, Path(out), "eval", recipe.settings("eval"), record, play)


@command
def offline(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> Summary:
    """Give every agent the same contexts, of each source and size, and score one episode."""
    record = _checkpoint(recipe, model, "offline")
    recipe = replace(recipe, task=unseen_by(record, recipe.task))
    check_offline(recipe)

    def play(folder: Path, store: JobStore) -> None:
        from dpt.evaluation.studies import offline_cases, run_study

        run_study("offline", offline_cases(recipe, record, store), folder)

    settings = recipe.settings("eval", "offline")
    return cast(Summary, judge(recipe, Path(out), "offline", settings, record, play))


@command
def shift(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> Summary:
    """Evaluate on each of the recipe's altered tasks, without telling any agent."""
    record, shifts = _checkpoint(recipe, model, "eval"), read_shifts(recipe)
    settings: Settings = recipe.settings("eval") | {"shift": list(recipe.shift)}
    if record and (cause := task_difference(record.recipe["task"], settings["task"])):
        raise InputError(
            f"the baselines would not assume what checkpoint {model} was trained on: {cause}"
        )
    if record:
        for each in shifts:
            record.check_fit(each.task, each.family)
    shifts = [each._replace(task=unseen_by(record, each.task)) for each in shifts]

    def play(folder: Path, store: JobStore) -> None:
        from dpt.evaluation.studies import run_study, shift_cases

        run_study("shift", shift_cases(recipe, record, shifts, store), folder)

    tasks = [each.task for each in shifts]
    return cast(Summary, judge(recipe, Path(out), "shift", settings, record, play, tasks))


@command
def replay(
    recipe: Recipe,
    log: Tabular,
    out: str | Path,
    model: str | Path | None = None,
    actions: Sequence[str] | None = None,
) -> Summary:
    """Estimate the agents' rewards from a log of uniformly random pulls."""
    from dpt.evaluation.replay import read_random_log

    record = _checkpoint(recipe, model, "eval")
    rows = read_random_log(log, recipe, actions)

    def play(folder: Path, store: JobStore) -> None:
        from dpt.evaluation.comparison import compare

        compare(recipe, record, folder, store, rows)

    settings = recipe.settings("eval")
    summary = judge(recipe, Path(out), "replay", settings, record, play, log=rows.fingerprint())
    return cast(Summary, summary)


@command
def act(
    model: str | Path,
    log: Tabular,
    state: int | None = None,
    actions: Sequence[str] | None = None,
    episodes: int | None = None,
    recipe: Recipe | None = None,
) -> Advice:
    """Advise on the next action after this log."""
    assumed = AssumedTask.of(read_record(Path(model)), recipe, episodes)
    return advise(assumed, log, state, actions)


@command
def report(folders: Sequence[str | Path], out: str | Path) -> Summary:
    """Rebuild one evaluation's or study's report, or merge several of the same kind."""
    is_many = isinstance(folders, Sequence | Iterator | Set) and not isinstance(folders, str)
    given = [as_path(f, "each of folders") for f in (folders if is_many else [folders])]
    if not given:
        raise InputError("folders is empty, so there is nothing to report")
    # A `run` folder stands for its evaluation.
    sources = [f / "eval" if (f / "eval").is_dir() else f for f in given]
    # The first cases' protocols differ unless the studies have as many cases.
    cases = [Results.merge(parts) for parts in zip(*map(read_cases, sources), strict=True)]
    out = Path(out)
    if {source.resolve() for source in sources} == {out.resolve()}:
        return write_report(cases, out)
    with claim_output(out, "report", {"results": "".join(c.fingerprint() for c in cases)}):
        write_cases(cases, out)
        return write_report(cases, out)


def _checkpoint(
    recipe: Recipe, model: str | Path | None, section: str
) -> CheckpointRecord | None:
    if model is None:
        if not getattr(recipe, section).agents:
            raise InputError(
                f"nothing to evaluate: {section}.agents is empty and there is no --model"
            )
        return None
    require_pretrainable(recipe)
    record = read_record(Path(model))
    record.check_fit(recipe.task, recipe.family)
    if section == "offline":
        record.require_dpt("read a history that it did not make")
    if record.kind in recipe.eval.agents:
        raise InputError(
            f"{record.kind} is the checkpoint's name; give your agent another label"
        )
    check_playing(recipe, record.settings)
    return record
