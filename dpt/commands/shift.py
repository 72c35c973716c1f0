"""`dpt shift`."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

from baselines.errors import InputError
from data_gen.io.jobs import JobFolder
from dpt.commands.arguments import command
from dpt.commands.checkpoints import Models, load_models, read_checkpoints
from dpt.commands.evaluate import online_tasks, tuned_agents
from dpt.commands.results_folder import fill_folder
from dpt.commands.unseen import unseen_by
from dpt.config.changes import read_shifts
from dpt.config.families import task_difference, task_settings
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.evaluation.agents import ReadyAgent
from dpt.evaluation.comparison import Case, play_study
from dpt.evaluation.summary import Summary


@command
def shift(recipe: Recipe, out: str | Path, model: Models = None) -> Summary:
    """Evaluate on each of the recipe's altered tasks, without telling any agent."""
    records = read_checkpoints(recipe, model)
    shifts = read_shifts(recipe)
    settings: Settings = recipe.settings("eval") | {"shift": list(recipe.shift)}
    for record in records.values():
        cause = task_difference(record.recipe["task"], settings["task"])
        if cause and not record.method.is_general:
            raise InputError(
                f"the baselines would not assume what checkpoint {record.folder} was trained "
                f"on: {cause}"
            )
        for each in shifts:
            record.check_fit(each.task, each.family)
    shifts = [each._replace(task=unseen_by(records.values(), each.task)) for each in shifts]

    def fill(folder: Path, jobs: JobFolder) -> None:
        usual = online_tasks(recipe)
        cases = []

        @cache
        def tuned() -> list[ReadyAgent]:
            """Baselines are as misled as models: their priors and tuning are the recipe's."""
            models = load_models(recipe, records)
            return tuned_agents(recipe, models, recipe.eval.agents, usual, jobs)

        for name, family, task, believed in shifts:
            task_set = replace(usual, family=task, problem=believed)
            protocol = {"task": task_settings(family, task), **task_set.protocol()}
            protocol["assumed"] = settings["task"]
            cases.append(Case(name, protocol, task_set, lambda _: tuned()))
        play_study("shift", cases, folder, jobs)

    tasks = [each.task for each in shifts]
    return cast(
        Summary, fill_folder(recipe, Path(out), "shift", settings, records, fill, tasks)
    )
