"""What a model and posterior sampling would each do after a log."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from baselines import planning
from baselines.bandit.index import arm_prior
from baselines.choice import argmax
from baselines.errors import InputError
from baselines.priors.base import BanditPrior, RewardPrior
from baselines.protocol import Problem, Situation
from baselines.tabular.psrl import PSRL
from baselines.tally import Tally
from data_gen.history import History
from data_gen.seeding import stream
from data_gen.tables import Tabular
from dpt.config.agents import MODEL
from dpt.logs.reading import name_actions, read_log, read_steps, with_idle_steps
from dpt.model.scope import Scope

# Where no formula gives the posterior's choice, it is drawn, in batches.
BATCH_DRAWS = 100


class Advice(NamedTuple):
    actions: list[str]
    # By agent: the model, and `thompson` or `psrl`.
    probabilities: dict[str, Float[np.ndarray, " action"]]
    notes: list[str]


def advise(
    scope: Scope, log: Tabular, state: int | None, actions: Sequence[str] | None
) -> Advice:
    table, spaces = read_log(log, scope), scope.problem.spaces
    known = scope.facts.get("action_names")
    if known and actions:
        raise InputError(f"this checkpoint knows its arms by name: {', '.join(known)}")
    exchangeable = scope.record.config["exchangeable_actions"]
    names = name_actions(table, spaces.actions, known or actions, exchangeable)
    try:
        scope = scope.with_actions(len(names))
    except InputError as error:
        hint = "list them all, untried ones too, as in --actions=a,b,c"
        raise InputError(f"{error} ({', '.join(names[:20])}); {hint}") from None
    history, terminated = read_steps(table, scope, names)
    context = with_idle_steps(history, terminated, scope)
    _check_length(scope, table.path, context.action.shape[1])

    if state is None:
        state = int(history.next_state[0, -1]) if len(table) and not spaces.horizon else 0
    if state not in range(spaces.states):
        raise InputError(f"--state cannot be {state}: the states are 0 to {spaces.states - 1}")
    name, prior, sampled = _posterior_choice(scope.problem, history, terminated, state)
    notes = [f"Read {len(table):,} rows, as one task of {scope.family}."]
    notes += [*_model_notes(scope, context.action.shape[1], state), f"{name} assumes {prior}."]
    return Advice(names, {MODEL: _model_choice(scope, context, state), name: sampled}, notes)


def _check_length(scope: Scope, log: Path, steps: int) -> None:
    if steps > scope.context_limit:
        raise InputError(
            f"{log} has {steps:,} steps, and this transitions checkpoint's context limit is "
            f"{scope.context_limit:,}; a tally checkpoint has none"
        )
    if scope.record.settings.positions and steps % (period := scope.problem.spaces.period):
        raise InputError(f"this checkpoint reads whole episodes, of {period} steps each")


def _model_notes(scope: Scope, steps: int, state: int) -> list[str]:
    problem, notes = scope.problem, []
    episodes, trained = steps // problem.spaces.period, scope.record.trained_episodes
    if not problem.spaces.is_bandit:
        start = ", as the first step of a new episode" * bool(problem.spaces.horizon)
        notes.append(f"The choice is for state {state}{start}.")
    if np.isfinite(scope.context_limit):
        notes.append(f"This checkpoint's context limit is {scope.context_limit:,} steps.")
    elif episodes > trained:
        notes.append(
            f"The log is longer than the model's usual training run of {trained:,} episodes, "
            "so the model may be less sure than the evidence allows."
        )
    if scope.record.settings.budget:
        left = max(problem.steps // problem.spaces.period - episodes, 1)
        notes.append(f"The model plans for {left:,} more; --episodes sets the run's length.")
    return notes


def _model_choice(scope: Scope, context: History, state: int) -> Float[np.ndarray, " action"]:
    from dpt.model.agent import ModelAgent
    from dpt.model.checkpoint import load_model

    agent = ModelAgent(load_model(scope.record.folder), scope.problem, 1, stream(0, "advice"))
    agent.recall(context)
    return agent.action_probabilities(Situation(np.array([state]), 0, np.ones(1, bool)))[0]


def _posterior_choice(
    problem: Problem, history: History, terminated: Bool[np.ndarray, " row"], state: int
) -> tuple[str, str, Float[np.ndarray, " action"]]:
    """Return the sampler's name, its prior in words, and how often it takes each action."""
    spaces, rng = problem.spaces, stream(0, "advice")
    tally = history.tally(np.array([len(terminated)]), spaces)
    for end in np.unique(history.next_state[0, terminated]):
        tally.mark_terminal(np.array([end]), np.ones(1, bool))
    if isinstance(arms := arm_prior(problem), BanditPrior) and spaces.is_bandit:
        return "thompson", str(arms), arms.best_arm(tally)[0]

    copies = Tally(*(totals.repeat(BATCH_DRAWS, axis=0) for totals in tally))
    belief = PSRL().belief(problem)

    def values() -> Float[np.ndarray, "draw action"]:
        if spaces.is_bandit:
            assert isinstance(arms, RewardPrior)
            return arms.sample(copies, rng)[:, 0]
        mdps = belief.sample(copies, rng)
        if spaces.horizon is None:
            return planning.discounted(mdps, planning.BLACKWELL_DISCOUNT)[:, state]
        return planning.finite_horizon(mdps, spaces.horizon)[:, 0, state]

    batches = 40 if spaces.states <= 32 else 4
    chosen = np.concatenate([argmax(values(), rng) for _ in range(batches)])
    name, prior = ("thompson", arms) if spaces.is_bandit else ("psrl", belief)
    shares = np.bincount(chosen, minlength=spaces.actions) / len(chosen)
    return name, f"{prior}, and was drawn {len(chosen):,} times", shares
