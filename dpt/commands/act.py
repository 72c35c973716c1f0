"""`dpt act`."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from data_gen.io.tables import Columns, Tabular
from dpt.agents.advice import Advice, advise
from dpt.agents.assumed_task import AssumedTask, Outline
from dpt.commands.arguments import command
from dpt.config.recipe import Recipe
from dpt.model.finding import find_record


@command
def act(
    model: str | Path,
    log: Tabular,
    state: ArrayLike | None = None,
    actions: Sequence[str] | None = None,
    episodes: int | None = None,
    recipe: Recipe | None = None,
    trust: Sequence[str] = (),
    states: int | None = None,
    horizon: int | None = None,
    features: ArrayLike | None = None,
    columns: Columns | None = None,
) -> Advice:
    """Advise on the next action after this log. `states` and `horizon` are the generalist's."""
    assumed = AssumedTask.of(
        find_record(model), recipe, episodes, trust, Outline(states, horizon)
    )
    return advise(assumed, log, state, actions, features, columns)
