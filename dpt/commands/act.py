"""`dpt act`."""

from collections.abc import Sequence
from pathlib import Path

from data_gen.io.storage import as_path
from data_gen.io.tables import Tabular
from dpt.agents.advice import Advice, advise
from dpt.agents.assumed_task import AssumedTask
from dpt.commands.arguments import command
from dpt.config.recipe import Recipe
from dpt.model.folder import read_record


@command
def act(
    model: str | Path,
    log: Tabular,
    state: int | None = None,
    actions: Sequence[str] | None = None,
    episodes: int | None = None,
    recipe: Recipe | None = None,
    trust: Sequence[str] = (),
) -> Advice:
    """Advise on the next action after this log."""
    assumed = AssumedTask.of(read_record(as_path(model, "model")), recipe, episodes, trust)
    return advise(assumed, log, state, actions)
