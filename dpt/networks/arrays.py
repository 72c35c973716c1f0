"""The operations of `layers`, on float32 matrices with a row for each token."""

import numpy as np
from jaxtyping import Float

from baselines.compiling import njit

Rows = Float[np.ndarray, "token channel"]
# Abramowitz and Stegun (1964), 7.1.28, highest power first. It gives erf to within 3e-7.
ERF = (0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784)
# The last row is the bias.
Linear = Float[np.ndarray, "*block input+1 output"]
tanh = np.tanh


@njit(fastmath=True)
def linear(layer: Linear, rows: Rows) -> Rows:
    outputs, bias = rows @ layer[:-1], layer[-1]
    for token in range(len(rows)):
        for channel in range(len(bias)):
            outputs[token, channel] += bias[channel]
    return outputs


@njit(fastmath=True, error_model="numpy")
def normalise(rows: Rows) -> Rows:
    normed, width = np.empty_like(rows), rows.shape[1]
    for token in range(len(rows)):
        mean = square = 0.0
        for channel in range(width):
            mean += rows[token, channel] / width
        for channel in range(width):
            square += (rows[token, channel] - mean) ** 2
        scale = 1 / np.sqrt(square / width + 1e-5)
        for channel in range(width):
            normed[token, channel] = (rows[token, channel] - mean) * scale
    return normed


@njit(fastmath=True, error_model="numpy")
def gelu(rows: Rows) -> Rows:
    inputs, outputs = rows.ravel(), np.empty(rows.size, np.float32)
    for index in range(rows.size):
        size = min(abs(np.float64(inputs[index])), 10.0)
        series = 0.0
        for coefficient in ERF:
            series = (series + coefficient) * (size * 0.5**0.5)
        outputs[index] = max(inputs[index], 0) - size / 2 / (1 + series) ** 16
    return outputs.reshape(rows.shape)


@njit(fastmath=True, error_model="numpy")
def softmax(scores: Rows) -> Rows:
    """In place."""
    for row in scores:
        top, total = row[0], 0.0
        for score in row:
            top = max(top, score)
        for option in range(len(row)):
            row[option] = np.exp(row[option] - top)
            total += row[option]
        for option in range(len(row)):
            row[option] /= total
    return scores


@njit()
def join(parts: tuple[Rows, ...]) -> Rows:
    return np.concatenate(parts, axis=1)


@njit()
def plus_one(rows: Rows) -> Rows:
    return rows + np.float32(1)


@njit()
def powers_of_four(count: int, like: Rows) -> Float[np.ndarray, " count"]:
    return np.array([4**power for power in range(count)], like.dtype)
