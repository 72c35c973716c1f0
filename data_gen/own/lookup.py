"""Finding bandits whose test tasks reuse the training tasks' rows, with their rewards.

Shuffles of one labelled data set are all different tasks, yet a model that has memorised the
data set need not explore any of them. So this memorises the training rows, and sees how many
test rows it then knows. If labels are drawn afresh for each task, it knows no more than chance.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, UInt64

from data_gen.tasks.base import Facts, Tasks
from data_gen.tasks.listed import Listing

# With so large a share of the test rows known, a model has memorised them, or may have.
SURELY_KNOWN = 0.9
LIKELY_KNOWN = 0.6
# The least share of the test rows that must turn up in the sample of training rows.
FEWEST_SEEN = 0.05
# A few levels of drifting means follow each other by a rule, and are no recorded series.
FEWEST_LEVELS = 20
# A record keeps so many of the table's rows, by which other tasks can recognise it.
RECORDED_ROWS = 16
REMARK = "Test tasks reuse training rows with their rewards, which a model can memorise."

Hashes = UInt64[np.ndarray, " row"]


class Rows(NamedTuple):
    """What an agent is shown, and the mean rewards that go with it."""

    shown: Hashes
    paid: Hashes

    @classmethod
    def of(cls, shown: Float[np.ndarray, "*row x"], paid: Float[np.ndarray, "*row y"]) -> Self:
        return cls(_hashed(shown), _hashed(paid))

    @property
    def entries(self) -> Hashes:
        return _mixed(self.shown) ^ self.paid


class LookupTable(NamedTuple):
    """The training rows that decide the test tasks' rewards."""

    entries: Hashes
    is_sure: bool

    def recorded(self) -> list[str]:
        return [f"{entry:x}" for entry in self.entries[:RECORDED_ROWS]]

    def has_any(self, recorded: list[str]) -> bool:
        entries = np.array([int(entry, 16) for entry in recorded], np.uint64)
        return bool(np.isin(entries, self.entries).any())


def with_table(facts: Facts, table: LookupTable | None) -> Facts:
    if table is None:
        return facts
    remark = f"{facts.get('remark', '')} {REMARK}".strip()
    return facts | Facts(lookup_table=table.recorded(), remark=remark)


def find_table(train: Iterable[Rows], test: Iterable[Rows]) -> LookupTable | None:
    """Each argument has the same tasks' rows in several views, such as by context and by arm.

    The share known is (a − b) / (1 − b). Among the test rows that were shown in training, a is
    the share whose rewards are that row's commonest, and b the share with the commonest of all.
    """
    for trained, tested in zip(train, test, strict=True):
        table = _commonest(trained)
        seen = np.isin(tested.shown, table.shown)
        if not seen.any() or seen.mean() < FEWEST_SEEN:
            continue
        recalled = np.isin(tested.entries[seen], table.entries).mean()
        guessed = np.unique(tested.paid[seen], return_counts=True)[1].max() / seen.sum()
        known = (recalled - guessed) / (1 - guessed) if guessed < 1 else 0
        if known >= LIKELY_KNOWN:
            is_sure = known >= SURELY_KNOWN and seen.mean() > 0.5
            return LookupTable(np.sort(table.entries), bool(is_sure))
    return None


def listed_rows(listing: Listing) -> list[Rows]:
    """Return the rows by context, by arm, by both, and by the means that came before."""
    rewards = listing.rewards
    contexts = listing.contexts
    features = listing.features
    views = []
    if contexts is not None:
        views.append(Rows.of(contexts, rewards))
    if features is not None:
        features = np.broadcast_to(features, (*rewards.shape, features.shape[-1]))
        by_arm = Rows.of(features, rewards[..., None])
        views.append(by_arm)
        if contexts is not None:
            context_of_arm = _hashed(contexts).repeat(rewards.shape[-1])
            views.append(by_arm._replace(shown=_mixed(context_of_arm) ^ by_arm.shown))
    if listing.drifts:
        before = rewards[:, :-1]
        after = rewards[:, 1:]
        changes = (before != after).any(axis=-1)
        series = Rows.of(before[changes], after[changes])
        is_series = len(np.unique(series.shown)) >= FEWEST_LEVELS
        views.append(series if is_series else Rows(series.shown[:0], series.paid[:0]))
    return views


def played_rows(tasks: Tasks, actions: int, pulls: int, rng: np.random.Generator) -> list[Rows]:
    """Return the rows that a bandit shows in random play: with their gaps, or else by arm."""
    active = np.ones(len(tasks), bool)
    rows = []
    for _ in range(pulls):
        tasks.reset(rng)
        situation = tasks.situation(0, active)
        parts = situation.observation, situation.action_features
        shown = np.hstack([x.reshape(len(tasks), -1) for x in parts if x is not None])
        action = rng.integers(actions, size=len(tasks))
        _, reward, _ = tasks.step(action, rng)
        gaps = tasks.gaps_at(situation)
        if np.isfinite(gaps).all():
            rows.append(Rows.of(shown, gaps))
        else:
            rows.append(Rows.of(np.column_stack([shown, action]), reward[:, None]))
    return [Rows(*map(np.concatenate, zip(*rows, strict=True)))]


def _commonest(rows: Rows) -> Rows:
    """Keep each row that was shown once, with the rewards that it had most often."""
    _, first, counts = np.unique(rows.entries, return_index=True, return_counts=True)
    by_count = first[np.argsort(-counts, kind="stable")]
    kept = by_count[np.unique(rows.shown[by_count], return_index=True)[1]]
    return Rows(rows.shown[kept], rows.paid[kept])


def _hashed(values: Float[np.ndarray, "*row x"]) -> Hashes:
    """Single precision forgives rounding, and adding zero removes the sign of a zero."""
    bits = (values.astype(np.float32) + 0.0).reshape(-1, values.shape[-1]).view(np.uint32)
    hashes = np.zeros(len(bits), np.uint64)
    for column in bits.T:
        hashes = _mixed(hashes ^ column)
    return hashes


def _mixed(hashes: Hashes) -> Hashes:
    """Spread every bit over the word: multiply by 2⁶⁴ over the golden ratio, and fold."""
    product = (hashes + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ (product >> np.uint64(32))
