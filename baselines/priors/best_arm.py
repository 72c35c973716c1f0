"""The probability that each of some independent arms is the best: ∫ fⱼ ∏ Fᵢ over i ≠ j.

The line is cut into cells. The maximum falls in one with probability
∏ Fᵢ(end) − ∏ Fᵢ(start), which the arms share in proportion to their fⱼ / Fⱼ there.

`best_of_independent` takes CDFs of any kind, on a few points, and compiles nothing.
`best_arm_probabilities` places its own points, and is compiled for use at every pull.
"""

import math

import numpy as np
from jaxtyping import Float

from baselines.compiling import njit

# Cell edges around an arm's centre, in standard deviations; densest where its mass is.
OFFSETS = 1.5 * np.sinh(np.linspace(-2.6, 2.6, 65))
# Log probabilities end here, so that their differences are finite.
IMPOSSIBLE = -700.0


def best_of_independent(
    log_cdf: Float[np.ndarray, "point arm task"],
) -> Float[np.ndarray, "arm task"]:
    """The points rise. Over a cell, fⱼ / Fⱼ integrates to the rise of log Fⱼ."""
    log_cdf = np.maximum(log_cdf, IMPOSSIBLE)
    rises = np.diff(log_cdf, axis=0)
    maximum = log_cdf.sum(axis=1)
    per_rise = np.diff(np.exp(maximum), axis=0) / (np.diff(maximum, axis=0) + 1e-300)
    chances = np.einsum("pat,pt->at", rises, per_rise).clip(0) + 1e-300
    return chances / chances.sum(axis=0)


@njit()
def best_arm_probabilities(
    first: Float[np.ndarray, "task arm"],
    second: Float[np.ndarray, "task arm"],
    beta: bool,
) -> Float[np.ndarray, "task arm"]:
    """For posteriors on [0, 1].

    They are Beta(first, second), or normals with centre `first` and standard deviation
    `second`, truncated. Every arm adds cell edges on its own scale, so the error (about
    0.001 at worst) does not grow as posteriors narrow.
    """
    tasks, arms = first.shape
    result = np.zeros((tasks, arms))
    for task in range(tasks):
        edges = _cell_edges(first[task], second[task], beta)
        mass = _cell_masses(first[task], second[task], beta, edges)
        below = np.zeros(arms)
        hazards = np.empty(arms)
        for cell in range(len(mass)):
            # fⱼ / Fⱼ is taken at the cell's middle.
            before = 1.0
            after = 1.0
            total = 0.0
            for arm in range(arms):
                before *= below[arm]
                after *= below[arm] + mass[cell, arm]
                hazards[arm] = _hazard(mass[cell, arm], below[arm])
                total += hazards[arm]
            for arm in range(arms):
                if after > before:
                    result[task, arm] += hazards[arm] / total * (after - before)
                below[arm] += mass[cell, arm]
    return result


@njit(inline="always")
def _hazard(mass: float, below: float) -> float:
    return mass / (below + mass / 2) if mass > 0 else 0.0


@njit()
def _cell_edges(
    first: Float[np.ndarray, " arm"], second: Float[np.ndarray, " arm"], beta: bool
) -> Float[np.ndarray, " edge"]:
    """Merge every arm's edges into one increasing sequence from 0 to 1."""
    arms = len(first)
    ladders = np.ones((arms, len(OFFSETS) + 1))
    for arm in range(arms):
        a = first[arm]
        b = second[arm]
        if beta:
            centre = a / (a + b)
            scale = math.sqrt(centre * (1 - centre) / (a + b + 1))
        else:
            centre = min(max(a, 0.0), 1.0)
            # A centre outside [0, 1] leaves a tail that is steeper than the normal.
            scale = min(b / (1 + abs(a - centre) / b), 0.3)
        for rung in range(len(OFFSETS)):
            ladders[arm, rung] = min(centre + scale * OFFSETS[rung], 1.0)
    edges = np.zeros(ladders.size + 1)
    count = 1
    rungs = np.zeros(arms, np.int64)
    while edges[count - 1] < 1:
        lowest = 1.0
        for arm in range(arms):
            while ladders[arm, rungs[arm]] <= edges[count - 1]:
                rungs[arm] += 1
            lowest = min(lowest, ladders[arm, rungs[arm]])
        edges[count] = lowest
        count += 1
    return edges[:count]


@njit()
def _cell_masses(
    first: Float[np.ndarray, " arm"],
    second: Float[np.ndarray, " arm"],
    beta: bool,
    edges: Float[np.ndarray, " edge"],
) -> Float[np.ndarray, "cell arm"]:
    """Return each posterior's mass in each cell, by the midpoint rule."""
    cells = len(edges) - 1
    arms = len(first)
    mass = np.empty((cells, arms))
    for cell in range(cells):
        x = min((edges[cell] + edges[cell + 1]) / 2, 1 - 1e-16)
        log_x, log_rest = (math.log(x), math.log(1 - x)) if beta else (0.0, 0.0)
        for arm in range(arms):
            if beta:
                mass[cell, arm] = (first[arm] - 1) * log_x + (second[arm] - 1) * log_rest
            else:
                mass[cell, arm] = -0.5 * ((x - first[arm]) / second[arm]) ** 2
    for arm in range(arms):
        peak = -np.inf
        total = 0.0
        for cell in range(cells):
            peak = max(peak, mass[cell, arm])
        for cell in range(cells):
            log_density = mass[cell, arm] - peak
            width = edges[cell + 1] - edges[cell]
            mass[cell, arm] = width * math.exp(log_density) if log_density > -30 else 0.0
            total += mass[cell, arm]
        for cell in range(cells):
            mass[cell, arm] /= total
    return mass
