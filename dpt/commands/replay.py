"""`dpt replay`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from data_gen.io.tables import Tabular
from dpt.commands.arguments import command
from dpt.commands.checkpoints import Models, read_checkpoints
from dpt.commands.evaluate import online_tasks, play_online
from dpt.commands.results_folder import fill_folder
from dpt.config.recipe import Recipe
from dpt.evaluation.replay import ReplayTaskSet, read_random_log
from dpt.evaluation.summary import Summary


@command
def replay(
    recipe: Recipe,
    log: Tabular,
    out: str | Path,
    model: Models = None,
    actions: Sequence[str] | None = None,
) -> Summary:
    """Estimate the agents' rewards from a log of uniformly random pulls."""
    records, settings = read_checkpoints(recipe, model), recipe.settings("eval")
    rows = read_random_log(log, recipe.family, recipe.task, recipe.eval_problem, actions)
    simulated = replace(online_tasks(recipe), tasks=len(rows.runs), measures_kl=False)
    fill = partial(play_online, recipe, records, ReplayTaskSet(**vars(simulated), log=rows))
    summary = fill_folder(
        recipe, Path(out), "replay", settings, records, fill, log=rows.fingerprint()
    )
    return cast(Summary, summary)
