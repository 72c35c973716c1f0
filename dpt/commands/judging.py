"""The commands that judge agents, and that report on them."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml

from baselines.errors import InputError
from data_gen.ownership import claim_output, taking_turns
from data_gen.share import is_lead
from data_gen.storage import first_difference, write_atomically
from data_gen.tables import Tabular
from dpt import memory
from dpt.commands.claiming import claiming, refuse_sharing
from dpt.config.fit import check_offline, check_playing, require_pretrainable
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.config.shifts import read_shifts
from dpt.evaluation.pieces import FOLDER, Pieces
from dpt.evaluation.results import RESULTS, Results, read_cases, write_cases
from dpt.evaluation.summary import Summary
from dpt.logs.advice import Advice, advise
from dpt.model.folder import CheckpointRecord, read_record
from dpt.model.scope import Scope


def evaluate(
    recipe: Recipe, out: str | Path, model: str | Path | None = None
) -> Summary | None:
    """Tune the baselines, run them and the model on the same tasks, and report.

    Returns the content of `summary.json`, or None if another process is to write it.
    """
    out, record = Path(out), _checkpoint(recipe, model, "eval")
    with _evaluating(recipe, out, "eval", recipe.settings("eval"), record) as pieces:
        if not (out / RESULTS).exists():
            from dpt.evaluation.comparison import compare

            compare(recipe, record, out, pieces)
        with taking_turns(out):
            reports = is_lead() and (out / RESULTS).exists()
            return _report(read_cases(out), out) if reports else None


def offline(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> Summary:
    """Give every agent the same contexts, of each source and size, and score one episode."""
    out, record = Path(out), _checkpoint(recipe, model, "offline")
    check_offline(recipe)
    with _evaluating(
        recipe, out, "offline", recipe.settings("eval", "offline"), record
    ) as pieces:
        from dpt.evaluation.studies import offline_cases, run_study

        run_study("offline", offline_cases(recipe, record, pieces), out)
        return _report(read_cases(out), out)


def shift(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> Summary:
    """Evaluate on each of the recipe's altered tasks, without telling any agent."""
    out, record, shifts = Path(out), _checkpoint(recipe, model, "eval"), read_shifts(recipe)
    settings = recipe.settings("eval") | {"shift": list(recipe.shift)}
    if record and (cause := first_difference(record.recipe["task"], settings["task"], "task")):
        raise InputError(
            f"the baselines would not assume what checkpoint {model} was trained on: {cause}"
        )
    if record:
        for each in shifts:
            record.check_fit(each.task, each.family)
    with _evaluating(recipe, out, "shift", settings, record) as pieces:
        from dpt.evaluation.studies import run_study, shift_cases

        run_study("shift", shift_cases(recipe, record, shifts, pieces), out)
        return _report(read_cases(out), out)


def replay(
    recipe: Recipe,
    log: Tabular,
    out: str | Path,
    model: str | Path | None = None,
    actions: Sequence[str] | None = None,
) -> Summary:
    """Estimate the agents' rewards from a log of uniformly random pulls."""
    from dpt.logs.replay import read_random_log

    out, record = Path(out), _checkpoint(recipe, model, "eval")
    rows = read_random_log(log, recipe, actions)
    settings = recipe.settings("eval")
    with _evaluating(recipe, out, "replay", settings, record, log=rows.fingerprint()) as pieces:
        if not (out / RESULTS).exists():
            from dpt.evaluation.comparison import compare

            compare(recipe, record, out, pieces, rows)
        return _report(read_cases(out), out)


def act(
    model: str | Path,
    log: Tabular,
    state: int | None = None,
    actions: Sequence[str] | None = None,
    episodes: int | None = None,
    recipe: Recipe | None = None,
) -> Advice:
    """Return what the model and posterior sampling would each do after this log."""
    scope = Scope.of(read_record(Path(model)), recipe, episodes)
    return advise(scope, log, state, actions)


def report(folders: Sequence[str | Path], out: str | Path) -> Summary:
    """Rebuild one evaluation's or study's report, or merge several of the same kind."""
    # A `run` folder stands for its evaluation.
    sources = [f / "eval" if (f / "eval").is_dir() else f for f in map(Path, folders)]
    # The first cases' protocols differ unless the studies have as many cases.
    cases = [Results.merge(parts) for parts in zip(*map(read_cases, sources), strict=True)]
    out = Path(out)
    if {source.resolve() for source in sources} == {out.resolve()}:
        return _report(cases, out)
    with claim_output(out, "report", {"results": "".join(c.fingerprint() for c in cases)}):
        write_cases(cases, out)
        return _report(cases, out)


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


@contextmanager
def _evaluating(
    recipe: Recipe,
    out: Path,
    command: str,
    settings: Settings,
    record: CheckpointRecord | None,
    **inputs: str,
) -> Iterator[Pieces]:
    """Claim the folder, write the resolved recipe, and keep finished jobs until the end."""
    if command != "eval":
        refuse_sharing(recipe, command)
    recipe.task.check_installed()
    workers = memory.for_evaluation(recipe, record.settings if record else None).workers
    identity = settings | inputs | ({"checkpoint": record.fingerprint} if record else {})
    with claiming(recipe, out, command, identity, recipe.share):
        resolved = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None)
        with taking_turns(out):
            write_atomically(out / "recipe.yaml", resolved.encode())
        yield Pieces(out / FOLDER, workers, recipe.share)
        # A job array's other shards may still be reading them.
        if is_lead() and not recipe.shard:
            shutil.rmtree(out / FOLDER, ignore_errors=True)


def _report(cases: Sequence[Results], out: Path) -> Summary:
    from dpt.evaluation.report import write_report

    return write_report(cases, out)
