"""`dpt learn`."""

from pathlib import Path
from typing import Any

from dpt.commands import capacity
from dpt.commands.arguments import command
from dpt.commands.claiming import claiming, refuse_sharing
from dpt.commands.own_inputs import traces
from dpt.config.changes import Case
from dpt.config.compatibility import learning_agent
from dpt.config.recipe import Recipe


@command
def learn(recipe: Recipe, out: str | Path) -> dict[str, Any]:
    """Train one deep agent on one task, for a long time. Returns its `summary.json`."""
    refuse_sharing(recipe, "learn")
    out = Path(out)
    baseline = learning_agent(recipe)
    settings = recipe.settings("learn")
    capacity.check_learning(recipe, baseline)
    inputs = traces(recipe, (), [Case(recipe.family, recipe.task, recipe.task.problem(1))])
    with claiming(recipe, out, "learn", settings, inputs=inputs):
        from dpt.training import learning

        return learning.learn(
            recipe.task, baseline, recipe.learn, recipe.seed, recipe.device, out, settings
        )
