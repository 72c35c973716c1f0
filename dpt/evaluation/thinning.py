"""Rejection sampling (Dudík et al. 2012): from any log to a uniform one, cut into runs.

A row with propensity p is kept with probability min(1, c/p). That is exact if no arm's
chance was ever below the level c. A higher level keeps more rows, and misses some of the
situations in which an arm was rarer.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from baselines.errors import InputError
from baselines.protocol import Problem
from data_gen.seeding import stream
from dpt.evaluation.bandit_log import BanditLog, effective_size

# Standard deviations of spare rows, so that no run is likely to exhaust its share.
SPARE = 5
# With fewer clicks for each agent, or fewer runs, the runs' spread is mostly luck.
FEWEST_EVENTS = 30
FEWEST_RUNS = 5
# The largest share of an agent's pulls that an inexact level may misplace.
MOST_MISSED = 0.25
LEVELS = 40
# Without learners, runs serve only to measure the error.
FIXED_RUNS = 50


class Runs(NamedTuple):
    # The log's rows at which they start and end.
    edges: Int[np.ndarray, " run+1"]
    # The rows that learners may meet. If the log is too thin for them, there are none.
    kept: Int[np.ndarray, " row"]
    remark: str
    # Of the whole log, for a uniformly random policy.
    effective_size: float
    # If it cannot rank agents: the least error that a return may be given.
    least_stderr: float | None


class _Level(NamedTuple):
    height: float
    # A bound on the share of any policy's choices that the kept rows lack.
    missed: float
    kept: Int[np.ndarray, " row"]
    # Kept rows in each task, less what missing some may cost an agent.
    sizes: Float[np.ndarray, " task"]

    def runs(self, needed: float) -> int:
        if len(self.sizes) > 1:
            return len(self.sizes) * int(self.sizes.min() >= needed)
        return int(self.sizes[0] // needed)

    def longest(self, arms: int) -> int:
        """Return the most pulls at which it gives two runs, or one for each task."""
        rows = self.sizes.min() // (1 if len(self.sizes) > 1 else 2) / arms
        return int(max(math.sqrt(max(SPARE**2 / 4 - 2 * SPARE + rows, 0)) - SPARE / 2, 0) ** 2)


def cut_into_runs(log: BanditLog, problem: Problem, seed: int, learners: list[str]) -> Runs:
    """Each task gets one run. A log of one task is cut into as many as it holds."""
    pulls = problem.steps
    rows = len(log.pulls.actions)
    size = effective_size(1 / log.pulls.propensities)
    what = "one for each task in it" if log.tasks else "all of one task"
    remark = (
        f"Replayed from a log of {rows:,} rows, whose effective sample size is {size:,.0f}. "
        f"Its test tasks are runs, {what}.{log.remark}"
    )
    level = _level_for(log, problem, seed) if learners else None
    if level is None:
        edges = np.linspace(0, rows, min(FIXED_RUNS, rows) + 1).astype(int)
        kept = np.zeros(0, int)
        missed = 0.0
        met = size
        if learners:
            remark += f" Learners are left out ({', '.join(learners)}): {why_no_run(log)}."
    else:
        kept = level.kept
        missed = level.missed
        runs = level.runs(_needed(problem))
        starts = kept[np.linspace(0, len(kept), runs + 1).astype(int)[1:-1]]
        edges = np.concatenate([[0], starts, [rows]])
        met = runs * pulls
        if len(kept) < rows:
            remark += (
                f" Learners meet the {len(kept):,} rows that rejection sampling keeps. It "
                f"takes no arm's chance to have been below {level.height:.2g}, "
                f"{'though some were' if missed else 'and is then exact'}."
            )
    edges = log.edges if log.tasks else edges
    rewards = log.pulls.rewards
    runs = len(edges) - 1
    least = 0.0
    events = count_events(rewards, met)
    if events < FEWEST_EVENTS or runs < FEWEST_RUNS:
        least = noise_floor(rewards, met, problem)
        cause = (
            f"each meets about {events:,.0f} rewards that differ from the commonest in "
            f"{runs:,} runs, and a ranking needs {FEWEST_EVENTS} in {FEWEST_RUNS}"
        )
    if missed:
        # As if the missed pulls paid one standard deviation more, or less.
        least = math.hypot(noise_floor(rewards, met, problem), missed * pulls * rewards.std())
        cause = (
            f"up to {missed:.0%} of a learner's pulls are misplaced, and ± is widened for that"
        )
    remark += f" It ranks nothing, so agents are listed by name: {cause}." if least else ""
    return Runs(edges, kept, remark, size, least or None)


def why_no_run(log: BanditLog) -> str:
    sizes = np.diff(log.edges)
    where = f" in task '{log.tasks[sizes.argmin()]}'" if log.tasks else ""
    return (
        f"{sizes.min():,} rows{where}, with propensities as low as "
        f"{log.pulls.propensities.min():.2g}, are too few for a run of any length"
    )


def count_events(rewards: Float[np.ndarray, " row"], met: float) -> float:
    """Return how many of so many rewards would differ from the commonest."""
    return float(met * (1 - np.unique(rewards, return_counts=True)[1].max() / len(rewards)))


def noise_floor(rewards: Float[np.ndarray, " row"], met: float, problem: Problem) -> float:
    """Return a return's error from the noise of so many rewards, or from one more event."""
    return problem.steps * float(max(rewards.std() / math.sqrt(met), problem.reward_span / met))


def _needed(problem: Problem) -> int:
    """A run consumes a negative binomial number of rows, whose spread is under arms·√pulls."""
    pulls = problem.steps
    return math.ceil(problem.spaces.actions * (pulls + SPARE * math.sqrt(pulls) + 2 * SPARE))


def _level_for(log: BanditLog, problem: Problem, seed: int) -> _Level | None:
    """Return the exact level if it gives enough runs, and None if no run of any length fits."""
    arms = problem.spaces.actions
    pulls = problem.steps
    needed = _needed(problem)
    chances = log.pulls.propensities
    # A row's other arms shared what its own left. Rounding may hide that a log is uniform.
    lowest = min(chances.min(), ((1 - chances) / (arms - 1)).min())
    lowest = chances[0] if np.ptp(chances) == 0 else lowest
    heights = stream(seed, "replay", "thinning").random(len(chances)) * chances

    def level(height: float) -> _Level:
        # E[min(1/p, 1/c)] = Σₐ min(1, pₐ/c), so this also counts what the log never shows.
        weights = 1 / np.maximum(chances, height)
        missed = max(arms - weights.mean(), 0) + 2 * weights.std() / math.sqrt(len(weights))
        missed = float(missed) if height > lowest else 0.0
        kept = np.flatnonzero(heights < height)
        sizes = np.diff(np.searchsorted(kept, log.edges)) * (1 - missed)
        return _Level(height, missed, kept, sizes)

    if (exact := level(lowest)).runs(needed) >= FEWEST_RUNS:
        return exact
    higher = (level(h) for h in np.geomspace(lowest, 1 / arms, LEVELS)[1:] if h > lowest)
    levels = [exact, *(each for each in higher if each.missed <= MOST_MISSED)]
    if usable := [each for each in levels if each.runs(needed) >= 2]:
        # The least error, as a multiple of the rewards' standard deviation.
        return min(usable, key=lambda u: u.missed**2 + 1 / (u.runs(needed) * pulls))
    best = max(levels, key=lambda each: each.longest(arms))
    if longest := best.longest(arms):
        short = f"task '{log.tasks[best.sizes.argmin()]}' has" if log.tasks else "it has"
        thinned = " after rejection sampling" * (len(best.kept) < len(chances))
        raise InputError(
            f"in {log.path}, {short} {best.sizes.min():,.0f} rows{thinned}, too few for "
            f"{'a run' if log.tasks else 'two runs'}: a run of {pulls:,} pulls needs "
            f"{needed:,}; lower eval.episodes to {longest:,}"
        )
    return None
