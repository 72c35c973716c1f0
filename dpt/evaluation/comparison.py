"""Running every agent on the same test tasks."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from baselines.protocol import Problem
from data_gen.parallel import in_parallel
from data_gen.progress import progress_bar
from data_gen.storage import CODE_VERSION
from dpt.config.agents import options_of, sample_agent
from dpt.config.recipe import Recipe
from dpt.evaluation.lineage import prior_of, without_seeds
from dpt.evaluation.results import RESULTS, Entry, Results
from dpt.evaluation.scoring import Arena, Scores, curve_episodes
from dpt.evaluation.summary import STATISTICS, has_regret, pooled, summarise
from dpt.evaluation.table import table_rows
from dpt.evaluation.tuning import Tuned, tune
from dpt.logs.replay import RandomLog, ReplayArena
from dpt.model.folder import CheckpointRecord
from dpt.tracking import Tracker


def compare(
    recipe: Recipe, record: CheckpointRecord | None, out: Path, log: RandomLog | None = None
) -> None:
    """Write the per-task results, and log the comparison. A log replaces the test tasks."""
    simulated = arena = online_arena(recipe)
    described = protocol(recipe, arena.problem)
    if log:
        arena = ReplayArena(
            **vars(replace(arena, tasks=len(log.runs), measures_kl=False)), log=log
        )
        # Another seed meets the same rows, so it must not merge as if it met new tasks.
        described |= {"replay": log.remark, "log": log.fingerprint(), "seed": arena.seed}
    with Tracker(out, "eval", recipe.settings("eval")) as tracker:
        entries = model_entries(recipe, record, arena, recipe.eval.temperature)
        tuned = tune_on(recipe, recipe.eval.agents, simulated)
        results = Results(described, entries + baseline_entries(recipe, tuned, arena))
        results.write(out / RESULTS)
        _log(tracker, results, step=record.training["step"] if record else 0)


def online_arena(recipe: Recipe) -> Arena:
    problem, settings = recipe.eval_problem, recipe.eval
    return Arena(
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


def tune_on(recipe: Recipe, labels: Sequence[str], arena: Arena) -> list[Tuned]:
    """Tune on the validation tasks that correspond to a test arena."""
    validation = replace(arena, split="validation", tasks=recipe.eval.tuning_tasks)
    return tune([recipe.agents[label] for label in labels], validation, recipe.workers)


def baseline_entries(recipe: Recipe, tuned: Sequence[Tuned], arena: Arena) -> list[Entry]:
    jobs = [
        partial(arena.score_block, each.baseline.build, block)
        for each in tuned
        for block in arena.blocks
    ]
    blocks = iter(list(in_parallel(jobs, recipe.workers, "Baselines")))
    entries = []
    for choice, baseline, tuning in tuned:
        agent = sample_agent(baseline, arena.problem)
        tuning_tasks = recipe.eval.tuning_tasks if tuning else 0
        definition = {**choice.settings(), "tuning_tasks": tuning_tasks}
        # Under a shift, or on a log, the prior that an agent takes for the true one is not.
        is_true = arena.family == recipe.task and not isinstance(arena, ReplayArena)
        prior = agent.prior if is_true else agent.prior.replace("true: ", "")
        details = {"prior": prior, "updates": agent.updates, **tuning}
        details |= {"settings": options_of(baseline), "code_version": CODE_VERSION}
        scores = Scores.join([next(blocks) for _ in arena.blocks])
        entries.append(Entry(choice.label, arena.seed, definition, details, scores))
    return entries


def model_entries(
    recipe: Recipe, record: CheckpointRecord | None, arena: Arena, temperature: float
) -> list[Entry]:
    """Return the checkpoint's entry, or none without a checkpoint."""
    if record is None:
        return []
    from dpt.model.checkpoint import load_model, player
    from dpt.model.tensors import choose_device

    model = load_model(record.folder, choose_device(recipe.device))
    playing: dict[str, Any] = {"temperature": temperature, "window": recipe.eval.window}
    playing["each_step"] = recipe.eval.each_step
    build = player(model, **playing)
    # A fine-tuned model is not meant to resemble Thompson sampling.
    arena = replace(arena, measures_kl=arena.measures_kl and "finetune" not in record.recipe)
    with progress_bar("Model", len(arena.blocks) * arena.scored_steps, "step") as bar:
        blocks = [arena.score_block(build, b, lambda *_: bar.update()) for b in arena.blocks]

    definition = without_seeds(record.recipe) | {"trained_steps": record.training["step"]}
    definition |= playing
    updates = build(arena.problem, 1, np.random.default_rng(0)).updates
    # Unlike pretraining, fine-tuning can teach a model to draw conclusions from ξ's states.
    if "finetune" in record.recipe and model.settings.xi and "every episode" in updates:
        updates += ", and sees its path within one"
    details = {
        "prior": prior_of(record.recipe),
        "updates": updates,
        "checkpoint": record.fingerprint,
        "seed": record.recipe["seed"],
        "training": record.training,
        "code_version": CODE_VERSION,
    }
    return [Entry(record.kind, arena.seed, definition, details, Scores.join(blocks))]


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
