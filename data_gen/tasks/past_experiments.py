"""A bandit family made from a table of past experiments whose arms recur.

`PastTests` reads, orders and holds out the table's tasks. Here the arms also keep their names,
so the model has a mean for each arm and a covariance, where `Prior` has one level and spread.
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import expit

from baselines.errors import InputError
from baselines.options import options
from baselines.protocol import Problem, Spaces
from data_gen.io.own_code import fingerprint
from data_gen.io.tables import Table
from data_gen.io.tables.totals import Rows
from data_gen.seeding import stream
from data_gen.tasks.bandits import bandits
from data_gen.tasks.base import Facts, Family, Split
from data_gen.tasks.denoising import Counts, posterior_log_odds
from data_gen.tasks.past_tests import FEWEST_TASKS, PastTests, first_held_out, require_one_row
from data_gen.tasks.tabular import TabularTasks

# The cap on the default length, which keeps a default run to minutes.
LONGEST_RUN = 10_000
# Up to this length, the bandit recipe's histories fit in the default `train.memory`.
SHORT_RUN = 1000


class Experiments(NamedTuple):
    arms: list[str]
    trials: Counts
    successes: Counts


@options
class PastExperiments(PastTests):
    """Arms like those of your own table of past experiments."""

    @property
    def recurs(self) -> bool:
        """Whether most rows are Bernoulli arms that a quarter of the tasks share."""
        if "arm" not in self.table.columns or self.totals.variances is not None:
            return False
        _, arm, rows = np.unique(
            self.table.columns["arm"], return_inverse=True, return_counts=True
        )
        return not len(arm) or np.mean(rows[arm] > self.order.max() / 4) > 0.5

    @property
    def defaults(self) -> str:
        return "bandit"

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((1,), len(self.experiments.arms), horizon=1)
        usual = min(self.typical_pulls, LONGEST_RUN)
        return Problem(spaces, episodes or usual, None, binary_rewards=True)

    def long_run_defaults(self, steps: int) -> dict[str, int]:
        """Keep the dataset's pulls and prefixes, in fewer histories.

        With fewer histories, the usual training would memorise each one's best arm.
        """
        if steps <= SHORT_RUN:
            return {}
        share = SHORT_RUN / min(steps, LONGEST_RUN)
        return {
            "data.tasks": round(50_000 * share),
            "data.contexts": round(16 / share),
            "train.steps": round(2000 * math.sqrt(share)),
        }

    @property
    def typical_pulls(self) -> int:
        """The median experiment's trials, over all its arms."""
        pulls = self.experiments.trials.sum(axis=1)
        return math.ceil(np.median(pulls[pulls > 0]))

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        return self.sample_split("train", count, rng)

    def sample_split(self, split: Split, count: int, rng: np.random.Generator) -> TabularTasks:
        # Each split is denoised by itself, so that nothing passes from one to another.
        _, trials, successes = self.experiments
        counts = np.stack([trials, successes])[:, self.rows(split)]
        pool = _denoised(counts.tobytes(), counts.shape)
        tasks = (rng.permutation(count) + rng.integers(pool.shape[1])) % pool.shape[1]
        log_odds = pool[rng.integers(len(pool), size=count), tasks].astype(float)
        if split == "train":
            return bandits(expit(_smoothed(log_odds, pool, rng)), "bernoulli")
        held_out = bandits(expit(log_odds), "bernoulli")
        held_out.cluster = self.rows(split)[tasks]
        return held_out

    def rows(self, split: Split) -> Int[np.ndarray, " task"]:
        total = len(self.experiments.trials)
        parts = np.split(np.arange(total), [total * 7 // 10, first_held_out(total)])
        return parts[("train", "validation", "test").index(split)]

    def facts(self) -> Facts:
        arms, *counts = self.experiments
        remark = (
            f"Test tasks are redrawn from {len(self.rows('test'))} held-out experiments, "
            f"and ± counts those. The median experiment had {self.typical_pulls:,} pulls."
        )
        remark = " ".join([remark, *self.table.left_out])
        return Family.facts(self) | Facts(
            fingerprint=fingerprint(*counts), action_names=arms, remark=remark
        )

    @cached_property
    def experiments(self) -> Experiments:
        return _read(self.table, self.totals, self.order)


def _read(table: Table, totals: Rows, task: Int[np.ndarray, " row"]) -> Experiments:
    tasks = np.unique(task)
    names = table.names("arm")
    require_one_row(table, task, names, "merge or remove one")
    arms, arm = np.unique(names, return_inverse=True)
    if len(tasks) < FEWEST_TASKS or len(arms) < 2:
        raise InputError(
            f"{table.path} has {len(tasks)} tasks and {len(arms)} arms, "
            f"and a prior needs at least {FEWEST_TASKS} and 2"
        )
    shared = np.bincount(arm, totals.trials > 0)[arm] >= len(tasks) / 4
    hint = "correct it, or set task.batches, which takes any arms"
    table.require(shared, "arm", f"was tried in under a quarter of the tasks; {hint}")
    counts = np.zeros((2, len(tasks), len(arms)))
    counts[:, task, arm] = totals.trials, totals.sums
    is_total = (2 * counts == counts.sum(axis=-1, keepdims=True)).all(axis=(0, 1))
    if len(arms) > 2:
        table.require(~is_total[arm], "arm", "is the total of the other arms; remove its rows")
    return Experiments(arms.tolist(), *counts)


@lru_cache(maxsize=3)
def _denoised(counts: bytes, shape: tuple[int, ...]) -> Float[np.ndarray, "draw task arm"]:
    trials, successes = np.frombuffer(counts).reshape(shape)
    return posterior_log_odds(trials, successes, stream(0, "denoising"))


def _smoothed(
    drawn: Float[np.ndarray, "task arm"],
    pool: Float[np.ndarray, "draw past arm"],
    rng: np.random.Generator,
) -> Float[np.ndarray, "task arm"]:
    """Blur, or a model would memorise the past tasks.

    The kernel has Scott's width, and keeps the mean and covariance (Liu and West 2001).
    """
    _, tasks, arms = pool.shape
    points = pool.reshape(-1, pool.shape[-1]).astype(float)
    width = tasks ** (-1 / (arms + 4))
    mean = points.mean(axis=0)
    noise = rng.standard_normal(drawn.shape) @ np.linalg.cholesky(np.cov(points.T)).T
    return mean + np.sqrt(1 - width**2) * (drawn - mean) + width * noise
