"""`dpt offline`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from data_gen.demonstrations import as_player
from data_gen.io.jobs import JobFolder
from dpt.commands import capacity
from dpt.commands.arguments import command
from dpt.commands.checkpoints import Models, load_models, read_checkpoints
from dpt.commands.evaluate import online_tasks, tuned_agents
from dpt.commands.results_folder import fill_folder
from dpt.commands.unseen import unseen_by
from dpt.config.compatibility import check_offline
from dpt.config.recipe import Recipe
from dpt.config.settings import COLDEST
from dpt.evaluation.comparison import Case, play_study
from dpt.evaluation.offline import OfflineTaskSet
from dpt.evaluation.summary import Summary


@command
def offline(recipe: Recipe, out: str | Path, model: Models = None) -> Summary:
    """Give every agent the same contexts, of each source and size, and score one episode."""
    records = read_checkpoints(recipe, model, "offline")
    recipe = replace(recipe, task=unseen_by(records.values(), recipe.task))
    check_offline(recipe)
    capacity.check_contexts(recipe)

    def fill(folder: Path, jobs: JobFolder) -> None:
        # The paper's offline protocol plays the likeliest action.
        coldest = replace(recipe, eval=replace(recipe.eval, temperature=COLDEST))
        tuned = partial(
            tuned_agents, recipe, load_models(coldest, records), recipe.offline.agents
        )
        sources = {n: recipe.agents[n].settings(tuned=False) for n in recipe.offline.sources}
        episode = replace(online_tasks(recipe), problem=recipe.task.problem(1))
        protocol = {"task": recipe.settings()["task"], **episode.protocol()}
        protocol |= {"sizes": recipe.offline.sizes, "sources": sources}
        cases = [
            Case(name, protocol, task_set, partial(tuned, task_set))
            for name, task_set in offline_tasks(recipe).items()
        ]
        play_study("offline", cases, folder, jobs)

    settings = recipe.settings("eval", "offline")
    return cast(Summary, fill_folder(recipe, Path(out), "offline", settings, records, fill))


def offline_tasks(recipe: Recipe) -> dict[str, OfflineTaskSet]:
    """Return a task set per source. One with a list of values is a source for each."""
    shared = vars(replace(online_tasks(recipe), tasks=recipe.offline.tasks))
    task_sets = {}
    for label in recipe.offline.sources:
        choice = recipe.agents[label]
        for candidate in choice.candidates:
            values = [f"{key}={value}" for key, value in choice.open_values(candidate).items()]
            task_sets[", ".join([label, *values])] = OfflineTaskSet(
                **shared, source=as_player(candidate), sizes=recipe.offline.sizes
            )
    return task_sets
