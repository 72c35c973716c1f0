"""Errors and intervals. Runs on one task of a finite pool are a cluster, and count as one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from data_gen.seeding import block_sizes, stream

RESAMPLES = 2000
# The resampled values that are held in memory at once.
MOST_DRAWN = 1_000_000
# The cluster of a task that is drawn afresh.
FRESH = -1
Clusters = Int[np.ndarray, " task"] | None


class Run(NamedTuple):
    test_seed: int
    values: Float[np.ndarray, " task"]
    clusters: Clusters = None


def count_clusters(clusters: Clusters) -> int | None:
    """Return None for tasks that are drawn afresh."""
    return None if clusters is None or (clusters == FRESH).any() else len(np.unique(clusters))


def standard_error(
    values: Float[np.ndarray, " task *point"], clusters: Clusters = None
) -> Float[np.ndarray, "*point"]:
    """Liang and Zeger's (1986) sandwich, which for single runs is the usual error.

    With n runs in G clusters, SE² = G / (G − 1) · Σ_g (Σ_{i in g} (xᵢ − x̄))² / n².
    With only one cluster, it is the error on that task alone.
    """
    residuals = values - values.mean(axis=0)
    if clusters is not None and (count := count_clusters(clusters) or 0) > 1:
        totals = np.zeros((count, *values.shape[1:]))
        np.add.at(totals, np.unique(clusters, return_inverse=True)[1], residuals)
        residuals = totals
    return residuals.std(axis=0, ddof=1) * np.sqrt(len(residuals)) / len(values)


def estimate(
    values: Float[np.ndarray, " task"], clusters: Clusters = None
) -> dict[str, Any] | None:
    """Return the mean and its standard error, or None for what was not measured."""
    if np.isnan(values).any():
        return None
    return {"mean": float(values.mean()), "stderr": float(standard_error(values, clusters))}


def tail_terms(regret: Float[np.ndarray, " task"]) -> Float[np.ndarray, " task"]:
    """Return one term per task whose mean is that of the worst 5% of tasks.

    Their spread gives its standard error (Rockafellar and Uryasev's form of the CVaR).
    """
    threshold = np.quantile(regret, 0.95, method="inverted_cdf")
    return threshold + np.maximum(regret - threshold, 0) / 0.05


def bootstrap_sums(
    values: Float[np.ndarray, "*any unit"], rng: np.random.Generator
) -> Float[np.ndarray, "*any resample"]:
    """Draw as many units as there are, with replacement and alike in every row, and sum."""
    units = values.shape[-1]
    at_once = max(MOST_DRAWN // values.size, 1)
    sums = [
        values[..., rng.integers(units, size=(count, units))].sum(axis=-1)
        for count in block_sizes(RESAMPLES, at_once)
    ]
    return np.concatenate(sums, axis=-1)


def percentile_interval(estimates: Float[np.ndarray, " resample"]) -> list[float]:
    """Return the central 95% of them. A resample without an estimate is left out."""
    return np.nanquantile(estimates, [0.025, 0.975]).tolist()


def interval(runs: Sequence[Run], less: Sequence[Run] = ()) -> list[float]:
    """Return a 95% interval of the mean, with the luck of training in it.

    Runs are resampled, and so are tasks: alike in all the runs that met the same ones.
    The mean of `less`, whose runs are resampled apart, is taken away.
    """
    rng = stream(0, "bootstrap")
    both = [*runs, *less]
    # Every test seed draws from the same pool, if there is one.
    is_pooled = all((count_clusters(run.clusters) or 0) > 1 for run in both)
    groups = defaultdict(list)
    for number, run in enumerate(both):
        groups[0 if is_pooled else run.test_seed].append(number)

    numbers = []
    parts = []
    for _, group in sorted(groups.items()):
        numbers += group
        parts.append(_resampled_means([both[number] for number in group], is_pooled, rng))
    means = np.concatenate(parts).T
    is_less = np.array(numbers) >= len(runs)

    def over_runs(own: Float[np.ndarray, "resample run"]) -> Float[np.ndarray, " resample"]:
        drawn = rng.integers(own.shape[1], size=own.shape)
        return np.take_along_axis(own, drawn, axis=1).mean(axis=1)

    estimates = over_runs(means[:, ~is_less])
    if less:
        estimates -= over_runs(means[:, is_less])
    return percentile_interval(estimates)


def _resampled_means(
    runs: Sequence[Run], by_cluster: bool, rng: np.random.Generator
) -> Float[np.ndarray, "run resample"]:
    """It is NaN where a resample has none of a run's clusters."""
    units: list[Any] = [r.clusters if by_cluster else np.arange(len(r.values)) for r in runs]
    known = np.unique(np.concatenate(units))
    places = [np.searchsorted(known, each) for each in units]
    sums = [np.bincount(p, r.values, len(known)) for p, r in zip(places, runs, strict=True)]
    counts = [np.bincount(p, minlength=len(known)) for p in places]
    total, count = bootstrap_sums(np.array([sums, counts]), rng)
    return total / np.where(count > 0, count, np.nan)
