"""Running every agent on the same test tasks."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from baselines.protocol import Problem
from data_gen.io.ownership import taking_turns
from data_gen.io.share import is_lead
from dpt.config.recipe import Recipe
from dpt.evaluation.contenders import (
    baseline_contenders,
    entries,
    model_contenders,
    model_player,
    play,
    temperatures,
)
from dpt.evaluation.replay import RandomLog, ReplayTaskSet
from dpt.evaluation.results import RESULTS, Results
from dpt.evaluation.scoring import TaskSet, curve_episodes
from dpt.evaluation.summary import STATISTICS, has_regret, pooled, summarise
from dpt.evaluation.tuning import Record, Tuned, kept, tune, tune_options
from dpt.model.folder import CheckpointRecord
from dpt.reporting.table import table_rows
from dpt.reporting.tracking import Tracker
from dpt.runtime import distributed
from dpt.runtime.jobs import JobStore


def compare(
    recipe: Recipe,
    record: CheckpointRecord | None,
    out: Path,
    store: JobStore,
    log: RandomLog | None = None,
) -> None:
    """Play this process's share. Whichever finishes the last writes and logs the results.

    A log replaces the test tasks.
    """
    simulated = task_set = online_tasks(recipe)
    described = protocol(recipe, task_set.problem)
    if log:
        task_set = ReplayTaskSet(
            **vars(replace(task_set, tasks=len(log.runs), measures_kl=False)), log=log
        )
        # Another seed meets the same rows, so it must not merge as if it met new tasks.
        described |= {"replay": log.remark, "log": log.fingerprint(), "seed": task_set.seed}
        described |= {"least_stderr": log.least_stderr} if log.least_stderr else {}
    tuned = tune_on(recipe, recipe.eval.agents, simulated, store)
    tuning = tune_model(recipe, record, simulated, store)
    contenders = model_contenders(recipe, record, task_set, tuning)
    contenders += baseline_contenders(recipe, tuned, task_set)
    play(contenders, store)
    distributed.wait()
    with taking_turns(out):
        if is_lead() and not (out / RESULTS).exists() and (found := entries(contenders, store)):
            results = Results(described, found)
            with Tracker(out, "eval", recipe.settings("eval")) as tracker:
                _log(tracker, results, step=record.training["step"] if record else 0)
            results.write(out / RESULTS)


def online_tasks(recipe: Recipe) -> TaskSet:
    problem, settings = recipe.eval_problem, recipe.eval
    return TaskSet(
        recipe.task, problem, recipe.eval_seed, "test", settings.tasks, settings.epsilons
    )


def protocol(recipe: Recipe, problem: Problem) -> dict[str, Any]:
    return {
        "task": recipe.settings()["task"],
        "spaces": asdict(problem.spaces),
        "episodes": problem.steps // problem.episode_steps,
        "steps": problem.steps,
        "epsilons": recipe.eval.epsilons,
        "curve_episodes": curve_episodes(problem),
    }


def tune_on(
    recipe: Recipe, labels: Sequence[str], task_set: TaskSet, store: JobStore
) -> list[Tuned]:
    """Tune on the validation tasks that correspond to some test tasks."""
    return tune(
        [recipe.agents[label] for label in labels], _validation(recipe, task_set), store
    )


def tune_model(
    recipe: Recipe, record: CheckpointRecord | None, task_set: TaskSet, store: JobStore
) -> Record | None:
    if not record or not (ranges := temperatures(recipe.eval, record)):
        return None
    job = partial(
        tune_options, ranges, model_player(recipe, record), _validation(recipe, task_set)
    )
    # A model stays in this process, which may hold a GPU.
    return kept({"tuning-model": job}, replace(store, workers=1), "Temperature")["tuning-model"]


def _validation(recipe: Recipe, task_set: TaskSet) -> TaskSet:
    return replace(task_set, split="validation", tasks=recipe.eval.tuning_tasks)


def _log(tracker: Tracker, results: Results, step: int) -> None:
    summary = summarise(results)
    metrics = {
        f"eval/{name}/{statistic}{suffix}": agent[statistic][part]
        for name, agent in summary["agents"].items()
        for statistic in STATISTICS
        if agent[statistic]
        for part, suffix in (("mean", ""), ("stderr", "_stderr"))
    }
    for name, agent in summary["agents"].items():
        metrics |= {
            f"eval/{name}/mistakes_{e}": m["mean"] for e, m in agent["mistakes"].items() if m
        }
    tracker.log(step, metrics)
    if has_regret(summary):
        curves = {name: pooled(e).curve.mean(axis=0) for name, e in results.by_agent().items()}
        tracker.log_curves(
            step, "eval/regret_curve", results.protocol["curve_episodes"], curves
        )
    tracker.log_table(step, "eval/comparison", *table_rows(summary))
