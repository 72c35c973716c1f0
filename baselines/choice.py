"""Choosing one index per row."""

import numpy as np
from jaxtyping import Float, Int

from baselines.compiling import njit

# Values this close, relative to their size, differ only by rounding.
ROUNDING = 1e-14
# A long row is split into stretches of this many options, and a draw reads only one.
STRETCH = 24


def argmax(
    values: Float[np.ndarray, "row option"], rng: np.random.Generator
) -> Int[np.ndarray, " row"]:
    """Return each row's largest entry, breaking ties uniformly at random."""
    return _argmax(values, rng.random(len(values)))


def best_action(
    q: Float[np.ndarray, "task state action"],
    state: Int[np.ndarray, " task"],
    rng: np.random.Generator,
) -> Int[np.ndarray, " task"]:
    """Return the `argmax` of each task's values in its current state."""
    return _best_action(q, state, rng.random(len(q)))


def categorical(
    weights: Float[np.ndarray, "row option"], rng: np.random.Generator
) -> Int[np.ndarray, " row"]:
    """Draw one index per row, in proportion to its weight."""
    return _categorical(weights, rng.random(len(weights)))


class Categoricals:
    """`categorical` again and again, for long rows: a draw reads one stretch of its row."""

    def __init__(self, weights: Float[np.ndarray, "table option"]) -> None:
        self.weights = weights
        self.totals = _stretch_totals(weights)

    def draw(
        self, table: Int[np.ndarray, " row"], rng: np.random.Generator
    ) -> Int[np.ndarray, " row"]:
        return _from_stretches(self.weights, self.totals, table, rng.random(len(table)))


@njit()
def _stretch_totals(
    weights: Float[np.ndarray, "table option"],
) -> Float[np.ndarray, "table stretch"]:
    """Return the running total before each stretch, and after the last."""
    tables, options = weights.shape
    totals = np.zeros((tables, (options - 1) // STRETCH + 2))
    for table in range(tables):
        running = 0.0
        for stretch in range(1, totals.shape[1]):
            for option in range((stretch - 1) * STRETCH, min(stretch * STRETCH, options)):
                running += weights[table, option]
            totals[table, stretch] = running
    return totals


@njit()
def _from_stretches(
    weights: Float[np.ndarray, "table option"],
    totals: Float[np.ndarray, "table stretch"],
    tables: Int[np.ndarray, " row"],
    uniforms: Float[np.ndarray, " row"],
) -> Int[np.ndarray, " row"]:
    chosen = np.empty(len(tables), np.int64)
    for row, table in enumerate(tables):
        threshold = uniforms[row] * totals[table, -1]
        stretch = 0
        for later in range(1, totals.shape[1] - 1):
            stretch += totals[table, later] <= threshold
        running = totals[table, stretch]
        first = stretch * STRETCH
        chosen[row] = first
        for option in range(first, min(first + STRETCH, weights.shape[1]) - 1):
            running += weights[table, option]
            chosen[row] += running <= threshold
    return chosen


@njit(boundscheck=True)
def _best_action(
    q: Float[np.ndarray, "task state action"],
    state: Int[np.ndarray, " task"],
    uniforms: Float[np.ndarray, " task"],
) -> Int[np.ndarray, " task"]:
    # This is `q[tasks, state]`, which NumPy does several times slower.
    rows = np.empty((len(q), q.shape[2]))
    for task in range(len(q)):
        for action in range(q.shape[2]):
            rows[task, action] = q[task, state[task], action]
    return _argmax(rows, uniforms)


@njit()
def _argmax(
    values: Float[np.ndarray, "row option"], uniforms: Float[np.ndarray, " row"]
) -> Int[np.ndarray, " row"]:
    rows, options = values.shape
    chosen = np.empty(rows, np.int64)
    tied = np.empty(options, np.int64)
    for row in range(rows):
        best = -np.inf
        for option in range(options):
            best = max(best, values[row, option])
        threshold = best * (1 - ROUNDING if best > 0 else 1 + ROUNDING)
        ties = 0
        for option in range(options):
            tied[ties] = option
            ties += values[row, option] >= threshold
        if ties == 0:
            raise FloatingPointError("cannot choose among values that are NaN")
        chosen[row] = tied[int(uniforms[row] * ties)]
    return chosen


@njit()
def _categorical(
    weights: Float[np.ndarray, "row option"], uniforms: Float[np.ndarray, " row"]
) -> Int[np.ndarray, " row"]:
    rows, options = weights.shape
    chosen = np.zeros(rows, np.int64)
    for row in range(rows):
        total = 0.0
        for option in range(options):
            total += weights[row, option]
        if not total > 0:
            raise FloatingPointError("cannot draw from weights that are zero or NaN")
        threshold = uniforms[row] * total
        running = 0.0
        for option in range(options - 1):
            running += weights[row, option]
            chosen[row] += running <= threshold
    return chosen
