"""What to do after a log, and who says so."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from baselines.errors import InputError
from baselines.protocol import Situation
from data_gen.io.tables import Columns, Table, Tabular
from data_gen.seeding import stream
from dpt.policy.actions import listed
from dpt.policy.adviser import Adviser
from dpt.policy.assumed_task import AssumedTask
from dpt.policy.logs import on_offer, read_log, read_pulls, read_steps
from dpt.policy.vectors import columns_of


class Advice(NamedTuple):
    actions: list[str]
    # By agent, the advice first: `thompson` or `psrl` and, within its training, the model.
    probabilities: dict[str, Float[np.ndarray, " action"]]
    notes: list[str]

    @property
    def source(self) -> str:
        """The agent whose probabilities are the advice."""
        return next(iter(self.probabilities))


def advise(
    assumed: AssumedTask,
    log: Tabular,
    state: ArrayLike | None,
    actions: int | Sequence[str] | None,
    features: ArrayLike | None = None,
    headings: Columns | None = None,
) -> Advice:
    table = read_log(log, assumed, headings)
    spaces = assumed.problem.spaces
    # The actions that the model itself would offer.
    usual = None if assumed.is_outlined else assumed.names
    names = on_offer(table, assumed) if actions is None else listed(actions)
    try:
        assumed = assumed.offering(names if actions is None else actions)
    except InputError as error:
        hint = "list all that are on offer, untried ones too, as in --actions=a,b,c"
        raise InputError(f"{error} (given: {', '.join(names[:20])}); {hint}") from None
    assumed.check_features(features)
    adviser, situation = _after_log(assumed, table, state, features)
    posterior = adviser.posterior
    has_prior = not assumed.is_outlined and (posterior.can_advise or not assumed.vectors.shown)
    objection = adviser.objection(situation)
    model = assumed.record.kind
    columns = {} if objection else {model: adviser.probabilities(situation)}
    if has_prior:
        columns[posterior.name] = posterior.probabilities(situation)
    if not adviser.limit():
        columns.setdefault(model, adviser.model.action_probabilities(situation)[0])

    family = f" of {assumed.family}" * (not assumed.is_outlined)
    notes = [f"Read {len(table):,} step{'s' * (len(table) != 1)}, as one task{family}."]
    notes += table.left_out
    for name in assumed.vectors.headings:
        notes.append(f"Read the {name} from {columns_of(table, name)}, in that order.")
    if table.parts("context") and not assumed.vectors.context:
        notes.append("This checkpoint sees no contexts, so the advice is the same for all.")
    if not (spaces.is_bandit or assumed.vectors.shown):
        start = ", as the first step of a new episode" * bool(spaces.horizon)
        notes.append(f"The choice is for state {situation.observation[0]}{start}.")
    if objection:
        notes.append(f"The advice is the exact posterior, not the model's output: {objection}.")
    elif assumed.record.settings.budget:
        left = -((adviser.steps - adviser.planned_steps) // spaces.period)
        notes.append(f"The model plans for {left:,} more; --episodes sets the run's length.")
    if has_prior:
        notes.append(f"{posterior.name} assumes {posterior.assumption()}.")
    if actions is None and assumed.offered_names != usual:
        notes.append("Only the log's actions are on offer; --actions lists untried ones too.")
    return Advice(assumed.offered_names, columns, notes)


def _after_log(
    assumed: AssumedTask, table: Table, state: ArrayLike | None, features: ArrayLike | None
) -> tuple[Adviser, Situation]:
    """Return an adviser who has read the log, and what it must choose in."""
    if assumed.vectors.shown:
        situation = assumed.pull(state, features)
        adviser = Adviser(assumed, stream(0, "advice"))
        for pull in read_pulls(table, assumed):
            adviser.pull(*pull)
        return adviser, situation
    spaces = assumed.problem.spaces
    (history, terminated) = read_steps(table, assumed)
    if state is None and assumed.facts.get("contextual"):
        raise InputError("give the context of the next pull, as in --state=0")
    if state is None:
        state = int(history.next_state[0, -1]) if len(table) and not spaces.horizon else 0
    count = assumed.logged_states
    if np.ndim(state) or state not in range(count):
        raise InputError(f"--state cannot be {state!r}: the states are 0 to {count - 1}")
    adviser = Adviser(assumed, stream(0, "advice"))
    adviser.recall(history, terminated)
    return adviser, Situation(np.array([state], int), 0, np.ones(1, bool))
