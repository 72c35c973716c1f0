"""Testing whether a log's arms were chosen uniformly at random.

Each test is a likelihood ratio: the chance of the log's choices under some other way of
choosing, over their chance under uniform choice. On a uniform log, a ratio has the mean 1,
and so has an average of ratios. By Markov's inequality, that average exceeds 1/α with a
chance below α, however short the log is and whatever its rewards are.

No test looks for counts that are too even, so a log that takes the arms in turn passes.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import gammaln

# α, the bound on the chance that a uniform log is refused.
FALSE_ALARMS = 1e-3
# The Dirichlet concentrations and log odds that are tried, from strong effects to faint ones.
CONCENTRATIONS = 4.0 ** np.arange(-1, 8)
TILTS = 2.0 ** np.arange(-6, 2)
# A recent leader is the best arm of the last so many rows for each arm.
RECENT_PULLS = 5
# Tests of vectors stop after so many products, which take about a second.
MOST_PRODUCTS = 20_000_000

Groups = Int[np.ndarray, " row"]
PerRow = Float[np.ndarray, " row"]


class Choices(NamedTuple):
    """A log's rows, in order of their tasks and then of time."""

    actions: Int[np.ndarray, " row"]
    rewards: PerRow
    task: Groups
    # For each column of contexts, the number of each row's value.
    categories: list[Groups]
    contexts: Float[np.ndarray, "row context"]
    features: Float[np.ndarray, "row arm feature"]

    @property
    def arms(self) -> int:
        return self.features.shape[1]


def departure_from_uniform(log: Choices, only_adaptation: bool = False) -> str:
    """Return what shows that the choices were not uniform, or else an empty string.

    `only_adaptation` tests only whether the choices followed what each task paid.
    """
    counts = np.bincount(log.actions)
    overall = {f"they have between {counts.min():,} and {counts.max():,} rows": _overall(log)}
    adaptation = {
        "they depend on the task's earlier rewards": _by_rewards(log),
        "their shares differ from task to task": _by_task(log),
    }
    others = {
        "they depend on the time, or on the arms before them (was it sorted?)": _by_time(log),
        "they depend on the context or the features": _by_context(log),
    }
    tests = adaptation if only_adaptation else overall | adaptation | others
    for cause, log_ratios in tests.items():
        # Each kind of test has an equal part of α.
        if _log_mean(list(log_ratios)) > math.log(len(tests) / FALSE_ALARMS):
            return cause
    return ""


def _overall(log: Choices) -> Iterator[float]:
    yield _uneven_shares(log, np.zeros_like(log.task))


def _by_task(log: Choices) -> Iterator[float]:
    if log.task.any():
        yield _uneven_shares(log, log.task)


def _by_time(log: Choices) -> Iterator[float]:
    time = np.arange(len(log.task)) - _starts(log.task)
    previous = np.where(time > 0, np.roll(log.actions, 1), -1)
    yield _favouring(log.actions, (previous == arm for arm in range(log.arms)))
    length = log.arms
    while length <= time.max():
        yield _uneven_shares(log, _pairs(log.task, time // length))
        if log.task.any():
            yield _uneven_shares(log, time // length)
        length *= 4


def _by_rewards(log: Choices) -> Iterator[float]:
    rows = np.arange(len(log.task))
    starts = _starts(log.task)
    for since in (starts, np.maximum(starts, rows - RECENT_PULLS * log.arms)):
        for sign in (1, -1):
            yield _favouring(log.actions, _advantages(log, sign * log.rewards, since))
    usual = _sums(log.rewards, starts) / np.maximum(rows - starts, 1)
    has_paid = (rows > starts) & (np.roll(log.rewards, 1) > usual)
    winner = np.where(has_paid, np.roll(log.actions, 1), -1)
    yield _favouring(log.actions, (winner == arm for arm in range(log.arms)))


def _by_context(log: Choices) -> Iterator[float]:
    groupings = [np.zeros_like(log.task), *([log.task] if log.task.any() else [])]
    for groups in groupings:
        for category in log.categories:
            # A value that few rows share says nothing.
            if 0 < category.max() < len(category) / 2:
                yield _uneven_shares(log, _pairs(groups, category))
        for vectors in (log.contexts[:, None], log.features):
            if vectors.size:
                rows = slice(MOST_PRODUCTS // (log.arms * vectors.shape[-1]))
                scores = _likeness(log.actions[rows], vectors[rows], groups[rows], log.arms)
                yield _favouring(log.actions[rows], scores)


def _advantages(log: Choices, rewards: PerRow, since: Groups) -> Iterator[PerRow]:
    """For each arm, how far its earlier rewards were above those of all arms."""
    usual = _sums(rewards, since) / np.maximum(np.arange(len(since)) - since, 1)
    for arm in range(log.arms):
        pulled = log.actions == arm
        pulls = _sums(pulled, since)
        yield (_sums(np.where(pulled, rewards, 0), since) - pulls * usual) / (pulls + 1)


def _likeness(
    actions: Groups, vectors: Float[np.ndarray, "row arm size"], groups: Groups, arms: int
) -> Iterator[PerRow]:
    """For each arm, how like its vector is to those that were chosen earlier in the group.

    A context, which is one vector for all arms, is compared with the arm's own earlier
    ones. Features are compared with those of any arm that was chosen.
    """
    spread = vectors.std(axis=(0, 1))
    vectors = (vectors - vectors.mean(axis=(0, 1))) / np.where(spread > 1e-9, spread, np.inf)
    starts = _starts(groups)
    if vectors.shape[1] == 1:
        for arm in range(arms):
            chosen = np.where((actions == arm)[:, None], vectors[:, 0], 0)
            yield (vectors[:, 0] * _sums(chosen, starts)).sum(axis=1)
    else:
        chosen = vectors[np.arange(len(actions)), actions] - vectors.mean(axis=1)
        yield from np.einsum("raf,rf->ar", vectors, _sums(chosen, starts))


def _favouring(actions: Groups, scores: Iterable[np.ndarray]) -> float:
    """Return the log ratio for choosing the arms with the top score e^λ times as often.

    If a share q of the arms has the top score, a row's ratio is e^(λ·hit) / (1 − q + q·e^λ).
    `scores` has an array for each arm, in which a row must not depend on its own choice.
    """
    best = np.full(len(actions), -np.inf)
    own = np.zeros(len(actions))
    ties = np.zeros(len(actions), int)
    arms = 0
    for score in scores:
        ties = np.where(score > best, 1, ties + (score == best))
        best = np.maximum(best, score)
        own = np.where(actions == arms, score, own)
        arms += 1
    shares = np.arange(arms + 1) / arms
    normalisers = np.log1p(np.outer(np.expm1(TILTS), shares))
    hits = (own == best).sum()
    return _log_mean(TILTS * hits - normalisers @ np.bincount(ties, minlength=arms + 1))


def _uneven_shares(log: Choices, groups: Groups) -> float:
    """Return the log ratio for groups whose arms' shares are drawn from a Dirichlet(c).

    With K arms, a group of n rows with the counts nₐ has the ratio
    Kⁿ · Γ(Kc) / Γ(Kc + n) · ∏ₐ Γ(c + nₐ) / Γ(c).
    """
    cells, counts = np.unique(groups * log.arms + log.actions, return_counts=True)
    group = np.unique(cells // log.arms, return_inverse=True)[1]
    sizes = np.bincount(group, counts).astype(int)
    each = np.arange(sizes.max() + 1)
    log_ratios = []
    for c in CONCENTRATIONS:
        of_count = gammaln(c + each) - gammaln(c)
        of_size = (
            each * math.log(log.arms) + gammaln(log.arms * c) - gammaln(log.arms * c + each)
        )
        by_group = of_size[sizes] + np.bincount(group, of_count[counts])
        # Either every group is uneven, or only one is.
        log_ratios += [by_group.sum(), _log_mean(by_group)]
    return _log_mean(log_ratios)


def _sums(values: np.ndarray, since: Groups) -> np.ndarray:
    """Return each row's sum of the values from row `since` up to the one before it."""
    running = np.zeros(values.shape)
    running[1:] = np.cumsum(values[:-1], axis=0)
    return running - running[since]


def _starts(groups: Groups) -> Groups:
    """Return the first row of each row's group. The groups must be in order."""
    return np.searchsorted(groups, groups)


def _pairs(first: Groups, second: Groups) -> Groups:
    return first * (second.max() + 1) + second


def _log_mean(logs: Sequence[float] | np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs) - math.log(len(logs))) if len(logs) else 0.0
