"""Running every agent on the same test tasks."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import yaml

from data_gen.parallel import in_parallel
from data_gen.progress import progress_bar
from data_gen.storage import CODE_VERSION, write_atomically
from data_gen.tasks.instance import FixedInstance
from data_gen.tasks.registry import FAMILIES
from dpt.config.agents import MODEL, options_of, sample_agent
from dpt.config.recipe import Recipe
from dpt.evaluation.results import Entry, Results
from dpt.evaluation.scoring import Arena, Scores, curve_episodes
from dpt.evaluation.summary import STATISTICS, pooled, summarise
from dpt.evaluation.table import table_rows
from dpt.evaluation.tuning import tune
from dpt.model.folder import CheckpointRecord
from dpt.tracking import Tracker


def compare(recipe: Recipe, record: CheckpointRecord | None, out: Path) -> None:
    """Write the per-task results and the resolved recipe, and log the comparison."""
    problem, settings = recipe.eval_problem, recipe.settings("eval")
    arena = Arena(
        recipe.task, problem, recipe.eval_seed, "test", recipe.eval.tasks, recipe.eval.epsilons
    )
    protocol = {
        "task": settings["task"],
        "spaces": asdict(problem.spaces),
        "episodes": recipe.eval.episodes or 1,
        "steps": problem.steps,
        "epsilons": recipe.eval.epsilons,
        "curve_episodes": curve_episodes(problem),
    }
    resolved = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None)
    write_atomically(out / "recipe.yaml", resolved.encode())
    with Tracker(out, "eval", settings) as tracker:
        entries = [_model_entry(recipe, record, arena)] if record else []
        results = Results(protocol, entries + _baseline_entries(recipe, arena))
        results.write(out)
        _log(tracker, results, step=record.training["step"] if record else 0)


def _baseline_entries(recipe: Recipe, arena: Arena) -> list[Entry]:
    choices = [recipe.agents[label] for label in recipe.eval.agents]
    tuning_tasks = recipe.eval.tuning_tasks
    validation = Arena(arena.family, arena.problem, arena.seed, "validation", tuning_tasks)
    tuned = tune(choices, validation, recipe.workers)
    jobs = [
        partial(arena.score_block, baseline.build, block)
        for baseline, _ in tuned
        for block in arena.blocks
    ]
    blocks = iter(list(in_parallel(jobs, recipe.workers, "Baselines")))
    entries = []
    for choice, (baseline, tuning) in zip(choices, tuned, strict=True):
        agent = sample_agent(baseline, arena.problem)
        definition = {**choice.settings(), "tuning_tasks": tuning_tasks if tuning else 0}
        details = {"prior": agent.prior, "updates": agent.updates, **tuning}
        details |= {"settings": options_of(baseline), "code_version": CODE_VERSION}
        scores = Scores.join([next(blocks) for _ in arena.blocks])
        entries.append(Entry(choice.label, arena.seed, definition, details, scores))
    return entries


def _model_entry(recipe: Recipe, record: CheckpointRecord, arena: Arena) -> Entry:
    from dpt.model.agent import ModelAgent, update_interval
    from dpt.model.checkpoint import load_model
    from dpt.model.tensors import choose_device

    model = load_model(record.folder, choose_device(recipe.device))
    build = partial(ModelAgent, model, temperature=recipe.eval.temperature)
    steps = len(arena.blocks) * arena.problem.steps
    with progress_bar("Model", steps, "step") as bar:
        blocks = [arena.score_block(build, b, lambda *_: bar.update()) for b in arena.blocks]

    definition = {key: value for key, value in record.recipe.items() if key != "seed"}
    definition |= {"trained_steps": record.training["step"]}
    definition |= {"temperature": recipe.eval.temperature}
    source = record.recipe["task"]["family"]
    memorised = issubclass(FAMILIES[source], FixedInstance)
    details = {
        "prior": f"{'memorised' if memorised else 'learned on'} {source}",
        "updates": update_interval(arena.problem),
        "checkpoint": record.fingerprint,
        "seed": record.recipe["seed"],
        "training": record.training,
        "code_version": CODE_VERSION,
    }
    return Entry(MODEL, arena.seed, definition, details, Scores.join(blocks))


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
            f"eval/{name}/mistakes_{e}": m["mean"] for e, m in agent["mistakes"].items()
        }
    tracker.log(step, metrics)
    curves = {name: pooled(e).curve.mean(axis=0) for name, e in results.by_agent().items()}
    tracker.log_curves(step, "eval/regret_curve", results.protocol["curve_episodes"], curves)
    tracker.log_table(step, "eval/comparison", *table_rows(summary))
