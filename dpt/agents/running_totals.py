"""What a running test has shown, from its totals or its rows."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri, stdtrit

from baselines.batched.beliefs import Totals
from baselines.errors import InputError
from data_gen.io.tables import Columns, Tabular, read_table
from data_gen.io.tables.table import TOTAL
from data_gen.io.tables.totals import ARM, NAMING, OUTCOMES, TRIALS, read_totals
from dpt.agents.logs import TASK, refuse_moves, require_one_task

OPTIONAL = TRIALS | OUTCOMES | TASK | {"reward": ["reward"], "next_state": ["next_state"]}
OVERALL = re.compile(f"{TOTAL.pattern}|(over)?all", re.IGNORECASE)
# An arm's variance is drawn toward the pooled one, as if by so many outcomes.
POOLING = 4
# A pooled deviation that rests on few outcomes is widened, to give Student's t at this chance.
MATCHED = 0.95


@dataclass
class RunningTotals:
    names: list[str]
    trials: Float[np.ndarray, " arm"]
    sums: Float[np.ndarray, " arm"]
    # Of the outcomes' distances from their arm's mean.
    squares: Float[np.ndarray, " arm"]
    is_binary: bool = True

    @classmethod
    def empty(cls, names: list[str]) -> Self:
        trials, sums, squares = np.zeros((3, len(names)))
        return cls(names, trials, sums, squares)

    @classmethod
    def read(cls, source: Tabular, columns: Columns | None) -> Self:
        """The arms keep the table's order."""
        table = read_table(source, ARM, OPTIONAL, columns)
        require_one_task(table)
        refuse_moves(table, "give its --model")
        index: dict[str, int] = {}
        arm = np.array([index.setdefault(n, len(index)) for n in table.names("arm")], int)
        if "trials" not in table.columns:
            if "reward" not in table.columns:
                cause = (
                    "has no column named trials (for totals), nor reward (for a row per pull)"
                )
                raise InputError(f"{table.path} {cause}; {NAMING}")
            rewards = table.numbers("reward")
            trials, sums = 1.0 * np.bincount(arm), np.bincount(arm, rewards)
            squares = np.bincount(arm, (rewards - (sums / trials)[arm]) ** 2)
            return cls([*index], trials, sums, squares, bool(np.isin(rewards, (0, 1)).all()))

        table.require(
            arm == np.arange(len(arm)), "arm", "already has a row; give one total each"
        )
        trials, sums, variances = read_totals(table)
        is_total = np.array([bool(OVERALL.fullmatch(name)) for name in index], bool)
        is_total &= (2 * trials == trials.sum()) & (len(arm) > 2)
        table.require(~is_total, "arm", "is the total of the others; remove it")
        if variances is None:
            return cls([*index], trials, sums, sums - sums**2 / np.maximum(trials, 1))
        return cls([*index], trials, sums, variances * (trials - 1).clip(0), False)

    def add(self, arm: int, trials: float, total: float, squares: float = 0.0) -> None:
        if trials and (had := self.trials[arm]):
            squares += (self.sums[arm] / had - total / trials) ** 2 / (1 / had + 1 / trials)
        self.trials[arm] += trials
        self.sums[arm] += total
        self.squares[arm] += squares

    def totals(self) -> Totals:
        """A noisier arm counts as having fewer trials at the pooled noise."""
        if self.is_binary:
            return Totals(self.trials[:, None], self.sums[:, None])
        freedom = (self.trials - 1).clip(0)
        # Until an arm has varied, the differences between arms might all be noise.
        means = (self.sums / np.maximum(self.trials, 1))[self.trials > 0]
        between = np.ptp(means) ** 2 if means.size else 0
        pooled = self.squares.sum() / max(freedom.sum(), 1) or between or 1
        weight = pooled * (freedom + POOLING) / (self.squares + POOLING * pooled)
        trials, sums = ((weight * x)[:, None] for x in (self.trials, self.sums))
        doubt = stdtrit(max(freedom.sum(), 1), MATCHED) / ndtri(MATCHED)
        return Totals(trials, sums, doubt * np.sqrt([pooled]))
