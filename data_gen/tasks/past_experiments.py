"""A bandit family made from a table of past experiments."""

import hashlib
from functools import cached_property, lru_cache
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import expit

from baselines.errors import InputError
from baselines.options import options
from baselines.protocol import Problem, Spaces
from data_gen.denoising import Counts, posterior_log_odds
from data_gen.own_code import fingerprint
from data_gen.seeding import stream
from data_gen.tables import read_table
from data_gen.tasks.bandits import bandits
from data_gen.tasks.base import Facts, Family, Split
from data_gen.tasks.tabular import TabularTasks

HEADINGS = {
    "task": ["task"],
    "arm": ["arm", "action"],
    "trials": ["trials"],
    "successes": ["successes"],
}
FEWEST_TASKS = 20


class Experiments(NamedTuple):
    arms: list[str]
    trials: Counts
    successes: Counts


@options
class PastExperiments(Family):
    """Bernoulli arms like those of your own table of past experiments."""

    exchangeable_actions: ClassVar[bool] = False
    external: ClassVar[bool] = True
    verbatim: ClassVar[tuple[str, ...]] = ("file",)

    # With the columns task, arm, trials and successes.
    file: str

    @property
    def defaults(self) -> str:
        return "bandit"

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((1,), len(self.experiments.arms), horizon=1)
        return Problem(spaces, episodes or 100, None, binary_rewards=True)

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
            log_odds = _smoothed(log_odds, pool, rng)
        return bandits(expit(log_odds), "bernoulli")

    def rows(self, split: Split) -> Int[np.ndarray, " task"]:
        total = len(self.experiments.trials)
        parts = np.split(np.arange(total), [total * 7 // 10, total * 8 // 10])
        return parts[("train", "validation", "test").index(split)]

    def facts(self) -> Facts:
        arms, *counts = self.experiments
        return super().facts() | Facts(
            fingerprint=fingerprint(*counts),
            action_names=arms,
            remark=f"Test tasks are redrawn from {len(self.rows('test'))} held-out "
            "experiments; ± leaves out the luck of which ones those are.",
        )

    @cached_property
    def experiments(self) -> Experiments:
        """Tasks are shuffled by a hash of their names, so the rows' order changes nothing."""
        table = read_table(Path(self.file), HEADINGS)
        trials, successes = (table.numbers(c, whole=True) for c in ("trials", "successes"))
        table.require(trials >= 0, "trials", "is negative")
        possible = (successes >= 0) & (successes <= trials)
        table.require(possible, "successes", "is not between 0 and the trials")
        hashes = [hashlib.sha256(name.encode()).hexdigest() for name in table.names("task")]
        tasks, task = np.unique(hashes, return_inverse=True)
        arms, arm = np.unique(table.names("arm"), return_inverse=True)

        first = np.zeros(len(table), bool)
        first[np.unique(task * len(arms) + arm, return_index=True)[1]] = True
        table.require(first, "arm", "already has a row in this task; merge or remove one")
        if len(tasks) < FEWEST_TASKS or len(arms) < 2:
            raise InputError(
                f"{self.file} has {len(tasks)} tasks and {len(arms)} arms, "
                f"and a prior needs at least {FEWEST_TASKS} and 2"
            )
        shared = np.bincount(arm, trials > 0)[arm] >= len(tasks) / 4
        table.require(
            shared, "arm", "was tried in under a quarter of the tasks; they share arms"
        )
        counts = np.zeros((2, len(tasks), len(arms)))
        counts[:, task, arm] = trials, successes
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
    (_, tasks, arms), points = pool.shape, pool.reshape(-1, pool.shape[-1]).astype(float)
    width, mean = tasks ** (-1 / (arms + 4)), points.mean(axis=0)
    noise = rng.standard_normal(drawn.shape) @ np.linalg.cholesky(np.cov(points.T)).T
    return mean + np.sqrt(1 - width**2) * (drawn - mean) + width * noise
