"""From a table of steps to numbered actions and checked rewards."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.errors import InputError
from baselines.protocol import Situation, Transition
from data_gen.history import History
from data_gen.io.tables import Columns, Table, Tabular, read_table
from data_gen.io.tables.dates import read_periods
from data_gen.io.tables.headings import Aliased, AmbiguousHeadingError
from data_gen.io.tables.totals import (
    ARM_ALIASES,
    OUTCOMES,
    PERIOD,
    TRIALS,
    arm_rows,
    read_totals,
)
from data_gen.io.tables.totals import TASK as TASK
from data_gen.seeding import stream
from data_gen.tasks.base import Facts
from dpt.policy.actions import name_key, places
from dpt.policy.assumed_task import AssumedTask, can_pay, pays
from dpt.policy.experience import pull
from dpt.policy.vectors import CONTEXT, columns_of, read_vector

STEP = {"action": Aliased(["action", "arm"], ARM_ALIASES), "reward": ["reward"]}
MOVE = {"state": ["state"], "next_state": ["next_state"]}
NUMBERED = {"context": ["context", "state"]}
PROPENSITY = {"propensity": ["propensity", "propensity_score", "pscore", "action_prob"]}
# Every column that a log may have. Any other name is of a recipe's own table.
LOG_COLUMNS = {"arm", "context", "features", "terminated", *STEP, *MOVE, *TASK, *PROPENSITY}
MOST_ROWS = 1_000_000


def read_log(log: Tabular, assumed: AssumedTask, columns: Columns | None = None) -> Table:
    required = STEP | ({} if assumed.problem.spaces.is_bandit else MOVE)
    optional: dict[str, list[str]] = {**MOVE, **TASK}
    if assumed.facts.get("contextual"):
        required = STEP | {"state": NUMBERED["context"]}
        optional = {**TASK}
    elif assumed.vectors.shown:
        required = STEP | assumed.vectors.headings
        optional = {**TASK}
    elif isinstance(columns, Mapping) and "context" in columns:
        optional |= CONTEXT
    # Advice needs no propensities, but one set of names should serve `replay` too.
    optional |= PROPENSITY
    ends = {"terminated": ["terminated"]} if assumed.facts.get("ends_early") else {}
    required = required if assumed.is_outlined else required | ends
    try:
        table = read_table(log, required, optional | ends, columns)
    except InputError as error:
        if required != STEP or assumed.facts.get("drifts"):
            raise
        table = _as_rows(_read_totals_instead(log, columns, error))
    else:
        table = arm_rows(table)
    require_one_task(table)
    if assumed.is_outlined and assumed.problem.spaces.is_bandit:
        refuse_moves(table, "give its --states")
    return table


def refuse_moves(table: Table, remedy: str) -> None:
    """Where nothing says what the task is, its log must not be mistaken for a bandit's."""
    if "next_state" in table.columns:
        raise InputError(
            f"{table.path} has a next_state column, as an MDP's log does; {remedy} or, for a "
            "bandit, remove the column"
        )


def require_one_task(table: Table) -> None:
    if "task" in table.columns and len(table):
        tasks = np.array(table.names("task"))
        table.require(tasks == tasks[0], "task", "is a second task; a log must be of one")


def _read_totals_instead(log: Tabular, columns: Columns | None, as_log: InputError) -> Table:
    """`as_log` says why the table is no log, which is the error if it has no totals either."""
    required = {"action": STEP["action"]} | TRIALS
    try:
        table = read_table(log, required, OUTCOMES | TASK | PERIOD, columns)
    except AmbiguousHeadingError:
        raise
    except InputError:
        raise as_log from None
    return arm_rows(table)


def _as_rows(totals: Table) -> Table:
    """Spell out a bandit's totals, in a random order."""
    trials, successes, variances = read_totals(totals)
    hint = "without --model, the explorer for A/B tests takes any totals"
    if variances is not None:
        raise InputError(f"this model takes totals of successes, not means; {hint}")
    for column in totals.columns.keys() & PERIOD.keys():
        # Pooling would favour the arm that had more traffic on the better days.
        periods = np.array(read_periods(totals, column))
        cause = f"is a second {column}, and this model cannot compare arms within each"
        totals.require(periods == periods[:1], column, f"{cause}; {hint}")
    totals.require(trials > 0, "trials", f"is zero; list untried arms in --actions or, {hint}")
    if trials.sum() > MOST_ROWS:
        raise InputError(f"this model takes the totals of up to {MOST_ROWS:,} trials; {hint}")
    counts = np.concatenate([successes, trials - successes]).astype(int)
    drawn = stream(0, "totals").permutation(np.arange(len(counts)).repeat(counts))
    rows = (drawn % len(totals)).tolist()
    named = totals.columns.keys() & {"action", "task"}
    columns = {name: [totals.columns[name][row] for row in rows] for name in named}
    columns["reward"] = np.where(drawn < len(totals), "1", "0").tolist()
    return replace(totals, columns=columns, rows=[totals.rows[row] for row in rows])


def name_actions(
    table: Table, count: int, known: Sequence[str] | None, exchangeable: bool
) -> list[str]:
    """Return the actions' names by index: the known ones, the log's own, or 0 to count − 1.

    Where actions are exchangeable, a number is a name like any other.
    """
    if known is not None:
        return list(known)
    numbers = list(map(str, range(count)))
    logged = table.names("action")
    if not (exchangeable and logged):
        table.require(
            np.isin(logged, numbers),
            "action",
            f"is not one of 0 to {count - 1}; name them in order, as in --actions=a,b,c",
        )
        return numbers
    return in_order(logged)


def in_order(names: Iterable[str]) -> list[str]:
    """Sorted, so that the rows' order changes nothing, and with 2 before 10."""
    return sorted(
        set(names), key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name), name)
    )


def on_offer(table: Table, assumed: AssumedTask) -> list[str]:
    """Return the actions to choose among, if the user lists none."""
    names = assumed.names
    if "action_names" in assumed.facts:
        return [names[i] for i in np.unique(number_actions(table, names))] or names
    logged = set(table.names("action"))
    # One arm offers no choice, so its number must be among the model's.
    if logged <= set(names) and (not assumed.count_setting or len(logged) < 2):
        return names
    return name_actions(table, len(names), None, assumed.exchangeable)


def number_actions(table: Table, names: Sequence[str]) -> Int[np.ndarray, " row"]:
    known = places(names)
    logged = table.names("action")
    numbers = {name: known.get(name_key(name), -1) for name in set(logged)}
    actions = np.array([numbers[name] for name in logged], int)
    table.require(actions >= 0, "action", f"is not one of {', '.join(names)}")
    return actions


def read_rewards(table: Table, family: str, facts: Facts) -> Float[np.ndarray, " row"]:
    rewards = table.numbers("reward")
    table.require(can_pay(facts, rewards), "reward", f"is impossible: {pays(family, facts)}")
    return rewards


def read_steps(table: Table, assumed: AssumedTask) -> tuple[History, Bool[np.ndarray, " row"]]:
    """Return the history of one task, and where it terminated."""
    rewards = read_rewards(table, assumed.family, assumed.facts)
    count = assumed.logged_states
    states = np.zeros((2, len(table)), int)
    for place, column in enumerate(MOVE):
        if column in table.columns:
            values = table.numbers(column, whole=True)
            has = f"the states 0 to {count - 1}" if count > 1 else "no states"
            if assumed.is_outlined:
                has += "; --states gives their number"
            possible = (values >= 0) & (values < count)
            table.require(possible, column, f"is impossible: {assumed.family} has {has}")
            states[place] = values
    if assumed.facts.get("contextual"):
        states[1] = states[0]
    can_end = "terminated" in table.columns
    ended = table.flags("terminated") if can_end else np.zeros(len(table), bool)
    if assumed.facts.get("end_state"):
        states[1, ended] = count
    columns = states[0], number_actions(table, assumed.names), rewards, states[1]
    return History(*(column[None] for column in columns)), ended


def read_pulls(table: Table, assumed: AssumedTask) -> Iterator[Transition]:
    """Yield the pulls of a bandit with vectors. Only the pulled arm's features matter."""
    vectors = assumed.vectors
    arms = len(assumed.names)
    rows = len(table)
    actions = number_actions(table, assumed.names)
    rewards = read_rewards(table, assumed.family, assumed.facts)
    contexts = np.zeros(rows, int)
    features = None
    if vectors.context:
        where = f"in {table.path}, the context ({columns_of(table, 'context')})"
        contexts = vectors.contexts(read_vector(table, "context"), where)
    if vectors.features:
        where = f"in {table.path}, a row of features ({columns_of(table, 'features')})"
        features = vectors.arm_features(read_vector(table, "features"), [arms, 1], where)
        features = np.broadcast_to(features, (rows, arms, vectors.features))
    for row in range(rows):
        shown = None if features is None else features[[row]]
        situation = Situation(contexts[[row]], 0, np.ones(1, bool), shown)
        yield pull(situation, actions[row], rewards[row])
