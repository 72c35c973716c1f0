"""A/B tests: bandits whose arms are interchangeable, and differ in number from test to test."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from baselines.batched.beliefs import PerArm, PerTask, Totals
from data_gen.io.tables.totals import Rows
from data_gen.tasks.base import Family, Split

# A simulated task's means are known, as if from so many trials.
EXACT = 100_000


class Group(NamedTuple):
    """Tests with one number of arms."""

    means: PerArm
    # Of one outcome, or None if each is 0 or 1.
    variances: PerArm | None
    # Those in which the means were observed.
    trials: PerArm

    @property
    def noise(self) -> PerTask | None:
        """The deviation of an outcome, pooled over arms, which is all that agents are told."""
        if self.variances is None:
            return None
        pooled = np.sqrt(np.average(self.variances, axis=0, weights=self.trials))
        return np.maximum(pooled, 1e-3 * np.ptp(self.means, axis=0) + 1e-12)

    @property
    def totals(self) -> Totals:
        return Totals(self.trials, self.trials * self.means, self.noise)


class ABTests(NamedTuple):
    # All the tests' arms, and where each test's begin.
    rows: Rows
    starts: Int[np.ndarray, " task"]
    arms: Int[np.ndarray, " task"]
    # Each test's own pulls, and those of its smallest arm.
    traffic: PerTask
    smallest: PerTask
    # As in `Tasks`.
    cluster: Int[np.ndarray, " task"] | None

    @classmethod
    def of(cls, rows: Rows, arms: Int[np.ndarray, " task"], cluster: Any) -> Self:
        starts = arms.cumsum() - arms
        traffic = np.add.reduceat(rows.trials, starts)
        smallest = np.minimum.reduceat(rows.trials, starts)
        return cls(rows, starts, arms, traffic, smallest, cluster)

    @classmethod
    def drawn(cls, family: Family, split: Split, count: int, rng: np.random.Generator) -> Self:
        tasks = family.sample_split(split, count, rng)
        tables = tasks.tables()
        assert tables
        means: Float[np.ndarray, " row"] = tables.rewards.astype(float).ravel()
        variances = None if family.problem().binary_rewards else tables.variances.ravel()
        rows = Rows(np.full(len(means), float(EXACT)), EXACT * means, variances)
        return cls.of(rows, np.full(count, len(means) // count), tasks.cluster)

    def take(self, tests: Any) -> Self:
        return type(self)._make([self.rows, *(x if x is None else x[tests] for x in self[1:])])

    def group(self, tests: Int[np.ndarray, " task"]) -> Group:
        """They must have one number of arms."""
        trials, sums, variances = self.rows
        at = self.starts[tests] + np.arange(self.arms[tests[0]])[:, None]
        return Group(
            sums[at] / trials[at], None if variances is None else variances[at], trials[at]
        )

    def alike(self) -> Iterator[Int[np.ndarray, " task"]]:
        """Yield the tests of each number of arms."""
        return (np.flatnonzero(self.arms == count) for count in np.unique(self.arms))
