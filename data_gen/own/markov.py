"""Testing, from random play, whether a family's outcomes depend on more than its states.

In a Markov task, the outcomes of one state and action are independent of all that came before.
So each pair's visits are split by a fact about the episode so far, and the two halves compared.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import betaln, xlogy

from baselines.protocol import Spaces
from data_gen.seeding import stream
from data_gen.tasks.base import Family, Tasks

TASKS = 4
STEPS_PER_PAIR = 100
FEWEST_STEPS = 2000
MOST_STEPS = 20_000
# A bound on the chance of finding a dependence in a Markov family.
FALSE_ALARM = 1e-4


class Walk(NamedTuple):
    """One task's steps, in order."""

    # Counted from the episode's start.
    step: Int[np.ndarray, " time"]
    state: Int[np.ndarray, " time"]
    action: Int[np.ndarray, " time"]
    reward: Float[np.ndarray, " time"]
    next_state: Int[np.ndarray, " time"]
    # Whether the episode ended here, in a terminal state or cut short.
    ended: Bool[np.ndarray, " time"]


def hidden_dependence(family: Family) -> str | None:
    """Describe an outcome that depends on an episode's past, if random play finds one.

    The family must have numbered states and one actor.
    """
    spaces = family.problem().spaces
    rng = stream(0, "markov")
    tasks = family.sample_split("train", TASKS, rng)
    if spaces.horizon == 1 or tasks.tables() is not None:
        return None
    log_evidence: dict[str, float] = {}
    comparisons = 0
    for walk in _random_walks(tasks, spaces, rng):
        names, facts = _past(walk, spaces)
        for outcome_name, visits, outcome in _outcomes(walk, spaces):
            found = log_dependence(facts[visits], outcome)
            comparisons += len(found)
            finding = f"{outcome_name} also depends on {names[found.argmax()]}"
            log_evidence[finding] = max(found.max(), log_evidence.get(finding, -np.inf))
    if not comparisons:
        return None
    strongest = max(log_evidence, key=log_evidence.__getitem__)
    # Markov's inequality, with Bonferroni's correction.
    return strongest if log_evidence[strongest] > math.log(comparisons / FALSE_ALARM) else None


def log_dependence(
    facts: Bool[np.ndarray, "visit fact"], outcome: Bool[np.ndarray, " visit"]
) -> Float[np.ndarray, " fact"]:
    """Return log e for each fact, where e has a mean of at most one under independence.

    e = m(k₁, n₁) m(k₀, n₀) / maxₚ pᵏ (1 − p)ⁿ⁻ᵏ. The outcome holds in k of all n visits, in k₁
    of the n₁ with the fact, and in k₀ of the n₀ without. The likelihood under Jeffreys' prior
    is m(k, n) = B(k + ½, n − k + ½) / B(½, ½).
    """

    def log_marginal(successes: np.ndarray, trials: np.ndarray) -> np.ndarray:
        return betaln(successes + 0.5, trials - successes + 0.5) - betaln(0.5, 0.5)

    n = len(outcome)
    k = outcome.sum()
    n_with = facts.sum(axis=0)
    k_with = facts[outcome].sum(axis=0)
    apart = log_marginal(k_with, n_with) + log_marginal(k - k_with, n - n_with)
    together = xlogy(k, k / n) + xlogy(n - k, 1 - k / n)
    return apart - together


def _random_walks(tasks: Tasks, spaces: Spaces, rng: np.random.Generator) -> list[Walk]:
    steps = np.clip(STEPS_PER_PAIR * spaces.states * spaces.actions, FEWEST_STEPS, MOST_STEPS)
    records: list[list[tuple]] = [[] for _ in range(TASKS)]
    active = np.zeros(TASKS, bool)
    step = 0
    for _ in range(steps):
        if step == spaces.horizon or not active.any():
            tasks.reset(rng)
            active = np.ones(TASKS, bool)
            step = 0
        # A copy, since a task may change its state in place.
        state = np.array(tasks.situation(step, active).observation)
        action = rng.integers(spaces.actions, size=TASKS)
        next_state, reward, terminated = tasks.step(action, rng)
        ended = terminated | tasks.truncated
        columns = state, action, reward, next_state, ended
        for task in np.flatnonzero(active):
            records[task].append((step, *(column[task] for column in columns)))
        active = active & ~ended
        step += 1
    return [Walk(*map(np.array, zip(*record, strict=True))) for record in records]


def _past(walk: Walk, spaces: Spaces) -> tuple[list[str], Bool[np.ndarray, "time fact"]]:
    """Return facts about the episode before each step, and what each is about."""
    time = np.arange(len(walk.step))
    episode_start = time - walk.step

    def earlier(events: Bool[np.ndarray, "time event"]) -> Bool[np.ndarray, "time event"]:
        counts = events.cumsum(axis=0, dtype=np.int32) - events
        return counts > counts[episode_start]

    def previous(events: Bool[np.ndarray, "time event"]) -> Bool[np.ndarray, "time event"]:
        return np.roll(events, 1, axis=0) & (walk.step > 0)[:, None]

    states = walk.state[:, None] == np.arange(spaces.states)
    actions = walk.action[:, None] == np.arange(spaces.actions)
    usual_reward = np.median(walk.reward)
    rewards = np.stack([walk.reward > usual_reward, walk.reward < usual_reward], axis=-1)
    late = np.stack([walk.step > np.median(walk.step), walk.step == walk.step.max()], axis=-1)
    groups = {
        "the episode's earlier rewards": earlier(rewards),
        "the episode's earlier states": earlier(states),
        "the episode's earlier actions": earlier(actions),
        "the previous reward": previous(rewards),
        "the previous state": previous(states),
        "the previous action": previous(actions),
        "how many steps have passed": late,
    }
    names = [name for name, facts in groups.items() for _ in range(facts.shape[1])]
    return names, np.hstack(list(groups.values()))


def _outcomes(
    walk: Walk, spaces: Spaces
) -> list[tuple[str, Int[np.ndarray, " visit"], Bool[np.ndarray, " visit"]]]:
    """Return each pair's outcomes that vary: a name, the visits, and a yes or no for each."""
    pairs = walk.state * spaces.actions + walk.action
    found = []
    for pair in np.unique(pairs):
        visits = np.flatnonzero(pairs == pair)
        rewards = walk.reward[visits]
        found.append(("a step's reward", visits, rewards > rewards.mean()))
        # Many environments report their time limit as a terminal state.
        visits = visits[~walk.ended[visits]]
        if len(visits):
            arrivals = walk.next_state[visits]
            found.append(("the next state", visits, arrivals == np.bincount(arrivals).argmax()))
    return [(name, visits, yes) for name, visits, yes in found if yes.any() and not yes.all()]
