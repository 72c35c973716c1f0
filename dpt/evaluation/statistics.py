"""Errors and intervals. Runs on one task of a finite pool are a cluster, and count as one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from data_gen.seeding import stream

RESAMPLES = 2000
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


def interval(runs: Sequence[Run], less: Sequence[Run] = ()) -> list[float]:
    """Return a 95% percentile interval of the mean, with the luck of training in it.

    Runs are resampled, and so are tasks: alike in all the runs that met the same ones.
    The mean of `less`, whose runs are resampled apart, is taken away.
    """
    rng = stream(0, "bootstrap")
    means = []
    is_less = []
    both = [*runs, *less]
    # Every test seed draws from the same pool, if there is one.
    pooled = all((count_clusters(run.clusters) or 0) > 1 for run in both)
    for seed in [None] if pooled else sorted({run.test_seed for run in both}):
        numbers = [n for n, run in enumerate(both) if seed in (None, run.test_seed)]
        group = [both[n] for n in numbers]
        is_less += [n >= len(runs) for n in numbers]
        units: list[Any] = [r.clusters if pooled else np.arange(len(r.values)) for r in group]
        known = np.unique(np.concatenate(units))
        places = [np.searchsorted(known, each) for each in units]
        sums = [
            np.bincount(p, r.values, len(known)) for p, r in zip(places, group, strict=True)
        ]
        totals = np.array([sums, [np.bincount(p, minlength=len(known)) for p in places]])
        draws = (rng.integers(len(known), size=len(known)) for _ in range(RESAMPLES))
        resampled = np.array([totals[..., draw].sum(axis=-1) for draw in draws])
        means.append(resampled[:, 0] / np.where(resampled[:, 1], resampled[:, 1], np.nan))

    def mean_of(side: Bool[np.ndarray, " run"]) -> Float[np.ndarray, " resample"]:
        own = np.concatenate(means, axis=1)[:, side]
        return np.take_along_axis(own, rng.integers(side.sum(), size=own.shape), 1).mean(axis=1)

    found = mean_of(~np.array(is_less)) - (mean_of(np.array(is_less)) if less else 0)
    return np.nanquantile(found, [0.025, 0.975]).tolist()
