"""The commands, as functions. Each checks its input before any long work.

Repeating a call continues it. Slow imports wait until the checks have passed.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from baselines.errors import InputError
from baselines.protocol import Spaces
from data_gen.collect import Collector, Source
from data_gen.dataset import check_shards, read_manifest
from data_gen.demonstrations import as_player
from data_gen.generate import write_dataset
from data_gen.storage import check_output, claim_output, first_difference, write_atomically
from dpt.config.fit import (
    check_finetune,
    check_model,
    check_offline,
    check_window,
    learning_agent,
    require_pretrainable,
)
from dpt.config.loading import load_recipe
from dpt.config.mix import read_mix
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.config.shifts import read_shifts
from dpt.evaluation.results import RESULTS, Results, read_cases, write_cases
from dpt.evaluation.summary import Summary
from dpt.logs.advice import Advice, advise
from dpt.model.folder import RECORD, RESUME, CheckpointRecord, read_record
from dpt.model.scope import Scope

__all__ = [
    "act",
    "evaluate",
    "finetune",
    "generate",
    "learn",
    "load_recipe",
    "offline",
    "replay",
    "report",
    "run",
    "shift",
    "train",
]


def run(recipe: Recipe, out: str | Path) -> Summary:
    """Generate, train and evaluate, into `out/data`, `out/model` and `out/eval`."""
    out, settings = Path(out), recipe.settings("data", *recipe.model_sections, "eval")
    data = None if recipe.model.kind == "dream" else out / "data"
    _source(recipe)
    check_model(recipe, recipe.data.labels)
    check_window(recipe, recipe.model)
    with _claiming(recipe, out, "run", settings):
        if data:
            generate(recipe, data)
        train(recipe, data, out / "model")
        return evaluate(recipe, out / "eval", out / "model")


def generate(recipe: Recipe, out: str | Path) -> None:
    """Roll out the recipe's collectors, and write their labelled histories."""
    tasks, settings = recipe.data.tasks, recipe.settings("data")
    recipe.task.check_installed()
    write_dataset(Path(out), _source(recipe), tasks, recipe.seed, settings, recipe.workers)


def train(recipe: Recipe, data: str | Path | None, out: str | Path) -> None:
    """Pretrain a DPT on a dataset of the recipe's task, or meta-train DREAM without one."""
    require_pretrainable(recipe)
    if recipe.model.kind == "dream":
        if data is not None:
            logging.getLogger("dpt").warning("DREAM plays its own trials; %s is not read", data)
        return _train_dream(recipe, Path(out))
    if data is None:
        raise InputError("train needs --data DIR, a dataset from `dpt generate`")
    data, out = Path(data), Path(out)
    manifest, settings = read_manifest(data), recipe.settings("model", "train")
    made_with = manifest["settings"]
    if difference := first_difference(made_with["task"], settings["task"], "task"):
        raise InputError(
            f"dataset {data} was made for {made_with['task']['family']} "
            f"({Spaces.from_json(manifest['spaces'])}), and does not fit {recipe.family} "
            f"({recipe.data_problem.spaces}): {difference}"
        )
    check_model(recipe, made_with["data"]["labels"])
    check_shards(data)
    # The checkpoint records how its data was really made, whatever this recipe says.
    settings |= {"data": made_with["data"], "agents": made_with["agents"]}
    identity = settings | {"data_seed": made_with["seed"]}
    with _claiming(recipe, out, "train", identity):
        if not _is_trained(out):
            from dpt.training.pretraining import Pretraining
            from dpt.training.trainer import optimise

            optimise(Pretraining(recipe, data), recipe, out, settings)


def _train_dream(recipe: Recipe, out: Path) -> None:
    check_model(recipe, recipe.data.labels)
    settings = recipe.settings(*recipe.model_sections)
    with _claiming(recipe, out, "train", settings):
        if not _is_trained(out):
            from dpt.training.dreaming import Dreaming
            from dpt.training.trainer import optimise

            optimise(Dreaming(recipe), recipe, out, settings)


def learn(recipe: Recipe, out: str | Path) -> dict[str, Any]:
    """Train one deep agent on one task, for a long time. Returns its `summary.json`."""
    out, baseline, settings = Path(out), learning_agent(recipe), recipe.settings("learn")
    with _claiming(recipe, out, "learn", settings):
        from dpt.training import learning

        return learning.learn(recipe, baseline, out, settings)


def finetune(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> None:
    """Train a checkpoint further on its own runs, or without one, random weights."""
    out, cases = Path(out), read_mix(recipe)
    start = None if model is None else read_record(Path(model))
    architecture = recipe.finetune.extend(start.settings if start else recipe.model)
    check_finetune(recipe, cases, architecture)
    if start:
        start.require_dpt("be fine-tuned")
        start.check_fit(recipe.task, recipe.family)
        for case in cases:
            start.check_fit(case.task, case.family)

    settings = recipe.settings("finetune") | {"model": asdict(architecture)}
    settings["start"] = start.recipe if start else None
    earlier = {"checkpoint": start.fingerprint, **start.training} if start else None
    identity = {"checkpoint": start.fingerprint if start else None} | settings
    with _claiming(recipe, out, "finetune", identity):
        if not _is_trained(out):
            from dpt.training.finetuning import Finetuning
            from dpt.training.trainer import optimise

            optimise(Finetuning(recipe, cases, start), recipe, out, settings, earlier)


def evaluate(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> Summary:
    """Tune the baselines, run them and the model on the same tasks, and report.

    Returns the content of `summary.json`.
    """
    out, record = Path(out), _checkpoint(recipe, model, "eval")
    with _evaluating(recipe, out, "eval", recipe.settings("eval"), record):
        if not (out / RESULTS).exists():
            from dpt.evaluation.comparison import compare

            compare(recipe, record, out)
        return _report(read_cases(out), out)


def offline(recipe: Recipe, out: str | Path, model: str | Path | None = None) -> Summary:
    """Give every agent the same contexts, of each source and size, and score one episode."""
    out, record = Path(out), _checkpoint(recipe, model, "offline")
    check_offline(recipe)
    with _evaluating(recipe, out, "offline", recipe.settings("eval", "offline"), record):
        from dpt.evaluation.studies import offline_cases, run_study

        run_study("offline", offline_cases(recipe, record), out)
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
    with _evaluating(recipe, out, "shift", settings, record):
        from dpt.evaluation.studies import run_study, shift_cases

        run_study("shift", shift_cases(recipe, record, shifts), out)
        return _report(read_cases(out), out)


def replay(
    recipe: Recipe,
    log: str | Path,
    out: str | Path,
    model: str | Path | None = None,
    actions: Sequence[str] | None = None,
) -> Summary:
    """Estimate the agents' rewards from a log of uniformly random pulls."""
    from dpt.logs.replay import read_random_log

    out, record = Path(out), _checkpoint(recipe, model, "eval")
    rows = read_random_log(Path(log), recipe, actions)
    settings = recipe.settings("eval")
    with _evaluating(recipe, out, "replay", settings, record, log=rows.fingerprint()):
        if not (out / RESULTS).exists():
            from dpt.evaluation.comparison import compare

            compare(recipe, record, out, rows)
        return _report(read_cases(out), out)


def act(
    model: str | Path,
    log: str | Path,
    state: int | None = None,
    actions: Sequence[str] | None = None,
    episodes: int | None = None,
    recipe: Recipe | None = None,
) -> Advice:
    """Return what the model and posterior sampling would each do after this log."""
    scope = Scope.of(read_record(Path(model)), recipe, episodes)
    return advise(scope, Path(log), state, actions)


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


def _is_trained(out: Path) -> bool:
    return not (out / RESUME).exists() and (out / RECORD).exists() and read_record(out).finished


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
    check_window(recipe, record.settings)
    return record


@contextmanager
def _evaluating(
    recipe: Recipe,
    out: Path,
    command: str,
    settings: Settings,
    record: CheckpointRecord | None,
    **inputs: str,
) -> Iterator[None]:
    """Claim the folder, and write the resolved recipe."""
    identity = settings | inputs | ({"checkpoint": record.fingerprint} if record else {})
    with _claiming(recipe, out, command, identity):
        resolved = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None)
        write_atomically(out / "recipe.yaml", resolved.encode())
        yield


def _report(cases: Sequence[Results], out: Path) -> Summary:
    from dpt.evaluation.report import write_report

    return write_report(cases, out)


def _source(recipe: Recipe) -> Source:
    collectors = []
    for label, weight in sorted(recipe.data.collectors.items()):
        candidates = recipe.agents[label].candidates
        collectors += [
            Collector(label, weight / len(candidates), as_player(c)) for c in candidates
        ]
    data = recipe.data
    return Source(
        recipe.task,
        recipe.data_problem,
        tuple(collectors),
        data.labels,
        data.contexts,
        data.stride or 1,
    )


@contextmanager
def _claiming(recipe: Recipe, out: Path, command: str, identity: Settings) -> Iterator[None]:
    """Take the folder, unless it or this machine does not suit the run."""
    check_output(out, command, identity)
    from dpt.tracking import wandb_mode

    wandb_mode()
    recipe.task.check_installed()
    if recipe.device == "cuda":
        from dpt.model.tensors import choose_device

        choose_device(recipe.device)
    with claim_output(out, command, identity):
        yield
