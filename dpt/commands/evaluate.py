"""`dpt eval`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from data_gen.io.jobs import JobFolder
from data_gen.io.ownership import taking_turns
from data_gen.io.share import is_lead
from dpt.commands.arguments import command
from dpt.commands.batched import play_in_batches
from dpt.commands.checkpoints import Checkpoints, Models, load_models, read_checkpoints
from dpt.commands.claiming import refuse_sharing
from dpt.commands.results_folder import fill_folder, write_results
from dpt.commands.unseen import unseen_by
from dpt.config.recipe import Recipe
from dpt.evaluation.agents import Model, ReadyAgent, tuned_baselines, tuned_models
from dpt.evaluation.batched import try_own_rules
from dpt.evaluation.comparison import entries, play
from dpt.evaluation.results import RESULTS, Results
from dpt.evaluation.scoring import TaskSet
from dpt.evaluation.summary import Summary
from dpt.runtime import distributed


@command
def evaluate(recipe: Recipe, out: str | Path, model: Models = None) -> Summary | None:
    """Tune the baselines, run them and the models on the same tasks, and report.

    `model` is a checkpoint's folder, or maps names to several. Returns the content of
    `summary.json`, or None if another process is to write it.
    """
    return evaluate_into(recipe, Path(out), read_checkpoints(recipe, model))


def evaluate_into(
    recipe: Recipe, out: Path, records: Checkpoints, reports: bool = True
) -> Summary | None:
    recipe = replace(recipe, task=unseen_by(records.values(), recipe.task))
    if recipe.batching:
        refuse_sharing(recipe, "a run in batches")
        try_own_rules(recipe)
        fill = partial(play_in_batches, recipe, records)
    else:
        fill = partial(play_online, recipe, records, online_tasks(recipe))
    return fill_folder(
        recipe, out, "eval", recipe.settings("eval"), records, fill, reports=reports
    )


def online_tasks(recipe: Recipe) -> TaskSet:
    problem = recipe.eval_problem
    settings = recipe.eval
    return TaskSet(
        recipe.task, problem, recipe.eval_seed, "test", settings.tasks, settings.epsilons
    )


def tuned_agents(
    recipe: Recipe,
    models: Sequence[Model],
    labels: Sequence[str],
    test: TaskSet,
    jobs: JobFolder,
) -> list[ReadyAgent]:
    """Tune on the validation tasks that correspond to some test tasks."""
    validation = replace(test, split="validation", tasks=recipe.eval.tuning_tasks)
    baselines = tuned_baselines([recipe.agents[label] for label in labels], validation, jobs)
    return tuned_models(models, validation, jobs) + baselines


def play_online(
    recipe: Recipe, records: Checkpoints, task_set: TaskSet, out: Path, jobs: JobFolder
) -> None:
    """Play this process's share. Whichever finishes the last writes and logs the results."""
    models = load_models(recipe, records)
    agents = tuned_agents(recipe, models, recipe.eval.agents, online_tasks(recipe), jobs)
    play(agents, task_set, jobs)
    distributed.wait()
    with taking_turns(out):
        is_due = is_lead() and not (out / RESULTS).exists()
        if is_due and (found := entries(agents, task_set, jobs)):
            results = Results({"task": recipe.settings()["task"], **task_set.protocol()}, found)
            step = max((record.training["step"] for record in records.values()), default=0)
            write_results(recipe, results, out, step)
