"""Intervals that count the luck of training as well as that of the test tasks."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from data_gen.seeding import stream

RESAMPLES = 2000


def interval(runs: Sequence[tuple[int, Float[np.ndarray, " task"]]]) -> list[float]:
    """Return a 95% percentile interval of the mean, from each run's test seed and scores.

    Runs are resampled, and so are tasks: alike in all the runs that met the same ones.
    """
    rng, means = stream(0, "bootstrap"), []
    for seed in sorted({seed for seed, _ in runs}):
        scores = np.array([values for their_seed, values in runs if their_seed == seed])
        tasks = scores.shape[1]
        draws = [scores[:, rng.integers(tasks, size=tasks)].mean(1) for _ in range(RESAMPLES)]
        means.append(np.array(draws))
    chosen = rng.integers(len(runs), size=(RESAMPLES, len(runs)))
    resampled = np.take_along_axis(np.concatenate(means, axis=1), chosen, axis=1).mean(axis=1)
    return np.quantile(resampled, [0.025, 0.975]).tolist()
