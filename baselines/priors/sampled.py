"""The true prior of any family: a large sample of its tasks, to be weighted by likelihood."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines import planning
from baselines.choice import ROUNDING
from baselines.planning import MDPs, Tables

# The log-likelihood of what cannot happen. It is finite, so that a run can go on.
IMPOSSIBLE = -1000.0
# Exact rewards get this much noise, in units of their range, so that densities exist.
LEAST_NOISE = 1e-5


class Batch(NamedTuple):
    """Sampled tasks, and what an agent would see on arriving in each next state."""

    tables: Tables
    # The last axis has one entry if the next state says nothing of the reward.
    means: Float[np.ndarray, "task state action #next_state"]
    variances: Float[np.ndarray, "task state action #next_state"]
    # Whether the episode can go on there, and whether it can end.
    may_end: Bool[np.ndarray, "task 2 next_state"]


class Candidates(NamedTuple):
    """A sample's distinct tasks. They lie along the last axis, so that a step reads one row."""

    # Log-likelihoods. The next to last axis is a reward of 0 or 1, or has one entry.
    outcomes: Float[np.ndarray, "state action next_state #reward candidate"]
    endings: Float[np.ndarray, "2 next_state candidate"]
    # The means of Gaussian rewards.
    means: Float[np.ndarray, "state action #next_state candidate"]
    # One over their standard deviations.
    scales: Float[np.ndarray, "state action #next_state candidate"]
    # V* − Q*. Without resets: one step, of average-reward gaps.
    gaps: Float[np.ndarray, "step state action candidate"]
    # How often each was drawn.
    copies: Int[np.ndarray, " candidate"]
    # A hash of each one's tables.
    keys: Int[np.ndarray, " candidate"]


class TaskSample(Protocol):
    """Training tasks of a family. They are drawn only when an agent first needs them."""

    def size(self) -> int:
        """Return how many are drawn, or raise `InputError` if the family can give none."""

    def candidates(self) -> Candidates: ...


def keys_of(parts: Iterable[np.ndarray]) -> Int[np.ndarray, " task"]:
    """Within one process, equal tasks have equal keys."""
    rows = np.hstack([np.reshape(part, (len(part), -1)) for part in parts])
    return np.array([hash(row.tobytes()) for row in rows])


def candidates_of(
    batches: Iterable[Batch], horizon: int | None, binary: bool, origin: float, unit: float
) -> Candidates:
    """Merge equal tasks and solve each once. Rewards are kept as (reward − origin)/unit."""
    copies: dict[int, int] = {}
    parts = []
    keys = []
    for tables, means, variances, may_end in batches:
        new = []
        for task, key in enumerate(keys_of([*tables, means, may_end]).tolist()):
            if key not in copies:
                new.append(task)
            copies[key] = copies.get(key, 0) + 1
        if not new:
            continue
        keys.append(keys_of(part[new] for part in tables))
        moves = tables.transitions[new]
        paid = means[new]
        scales = 1 / np.maximum(np.sqrt(variances[new]) / unit, LEAST_NOISE)
        chances = np.stack([1 - paid, paid], axis=-1) if binary else scales[..., None]
        gaps = _gaps(MDPs(moves, (tables.rewards[new] - origin) / unit), horizon)
        outcomes = _log(moves[..., None] * chances)
        endings = _log(may_end[new])
        found = outcomes, endings, (paid - origin) / unit, scales, gaps
        parts.append([np.moveaxis(each, 0, -1).astype(np.float32, "C") for each in found])
    joined = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    return Candidates._make([*joined, np.array([*copies.values()]), np.concatenate(keys)])


def _gaps(mdps: MDPs, horizon: int | None) -> Float[np.ndarray, "task step state action"]:
    if horizon:
        q = planning.finite_horizon(mdps, horizon)
    else:
        q = planning.discounted(mdps, planning.BLACKWELL_DISCOUNT)[:, None]
    best = q.max(axis=-1, keepdims=True)
    # Actions that differ only by rounding are tied.
    return np.where(best - q > ROUNDING * np.abs(best), best - q, 0)


def _log(chances: np.ndarray) -> np.ndarray:
    logs = np.full(chances.shape, IMPOSSIBLE)
    return np.log(chances, out=logs, where=chances > 0, dtype=float)
