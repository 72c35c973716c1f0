"""`dpt act`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from baselines.errors import InputError
from data_gen.io.tables import Columns, Tabular
from dpt.commands.arguments import command
from dpt.config.recipe import Recipe
from dpt.model.finding import decides_in_batches, find_record
from dpt.policy.advice import Advice, advise
from dpt.policy.assumed_task import AssumedTask, Outline
from dpt.policy.batch_policy import BatchPolicy


@command
def act(
    model: str | Path | None,
    log: Tabular,
    state: ArrayLike | None = None,
    actions: int | Sequence[str] | None = None,
    episodes: int | None = None,
    recipe: Recipe | None = None,
    trust: Sequence[str] = (),
    states: int | None = None,
    horizon: int | None = None,
    features: ArrayLike | None = None,
    columns: Columns | None = None,
    *,
    rewards: tuple[float, float] | None = None,
    traffic: int | None = None,
    batch: int | None = None,
    batches: int | None = None,
    aim: str | None = None,
    cumulative: bool | None = None,
) -> Advice:
    """Advise on the next action after this log.

    `states`, `horizon` and `rewards` are the generalist's.

    Without a `model`, or with one for batches, the log may be totals, and the last five
    are those of a `BatchPolicy`.
    """
    batching: Any = {"traffic": traffic, "batch": batch, "batches": batches, "aim": aim}
    batching["cumulative"] = cumulative
    if model is None or decides_in_batches(model) or set(batching.values()) - {None}:
        if any(
            each is not None
            for each in (state, episodes, recipe, states, horizon, features, rewards)
        ):
            raise InputError(
                "a test in batches takes only --traffic, --batch, --batches, --aim, "
                "--cumulative and --actions; for any other task, give its --model"
            )
        policy = BatchPolicy(model, totals=log, actions=actions, columns=columns, **batching)
        return Advice(policy.action_names, *policy.advice())
    assumed = AssumedTask.of(
        find_record(model), recipe, episodes, trust, Outline(states, horizon, rewards)
    )
    return advise(assumed, log, state, actions, features, columns)
