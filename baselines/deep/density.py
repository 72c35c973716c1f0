"""Counts that are derived from how much a density model learns from an observation."""

import math

import numpy as np
import torch
from jaxtyping import Bool, Float, Int, Shaped
from torch import Tensor
from torch.nn.functional import one_hot

from baselines.deep.networks import Weights, as_layers, draw_weights
from baselines.deep.replay import Observations
from baselines.protocol import Spaces

Symbols = Int[np.ndarray, "task batch position"]


class Alphabet:
    """Writes an observation as symbols, each of which is predicted from two earlier ones.

    An index gives its digits, and a vector its binned entries. An image is halved and grey,
    and a pixel's context is its left and upper neighbours.
    """

    def __init__(self, spaces: Spaces, levels: int) -> None:
        self.kind = spaces.observation_kind
        self.levels = levels
        shape = spaces.observation_shape
        length = shape[0]
        row = 2
        if self.kind == "index":
            length = next(n for n in range(1, 64) if levels**n >= shape[0])
        elif self.kind == "image":
            row = math.ceil(shape[1] / 2)
            length = row * math.ceil(shape[0] / 2)
        self.positions = np.arange(length)
        self.neighbours = self.positions - np.array([[1], [row]])

    def __call__(self, seen: Observations) -> tuple[Symbols, Symbols, Symbols]:
        """Return the symbols, and their two neighbours. A missing neighbour is 0."""
        if self.kind == "index":
            symbols = seen[..., None] // self.levels ** self.positions[::-1] % self.levels
        else:
            is_image = self.kind == "image"
            share = seen[:, :, ::2, ::2].mean(-1) / 256 if is_image else (np.tanh(seen) + 1) / 2
            binned = np.minimum(share * self.levels, self.levels - 1).astype(int)
            symbols = binned.reshape(*seen.shape[:2], -1)
        first, second = (
            np.where(positions >= 0, symbols[..., np.maximum(positions, 0)], 0)
            for positions in self.neighbours
        )
        return symbols, first, second


def pseudo_count(log_before: np.ndarray, log_after: np.ndarray) -> np.ndarray:
    """N̂ = ρ(1 − ρ′)/(ρ′ − ρ) (Bellemare et al. 2016, Eq. 2), without underflow."""
    gain = np.clip(log_after - log_before, 1e-300, 700)
    return -np.expm1(log_after) / np.expm1(gain)


class PseudoCounts:
    """The density is a product of Dirichlet estimators, one per position and context."""

    def __init__(self, spaces: Spaces, tasks: int, levels: int, smoothing: float) -> None:
        self.alphabet = Alphabet(spaces, levels)
        self.smoothing = smoothing
        shape = tasks, len(self.alphabet.positions), levels, levels
        self.totals = np.zeros(shape)
        self.counts = np.zeros((*shape, levels))

    def update(
        self, seen: Shaped[np.ndarray, " task *observation"], active: Bool[np.ndarray, " task"]
    ) -> None:
        place = self._place(seen[:, None])
        self.counts[place] += active[:, None, None]
        self.totals[place[:-1]] += active[:, None, None]

    def count(self, seen: Observations) -> Float[np.ndarray, "task batch"]:
        place = self._place(seen)
        count = self.counts[place] + self.smoothing
        total = self.totals[place[:-1]] + self.smoothing * self.alphabet.levels
        before = np.log(count / total).sum(axis=-1)
        after = np.log((count + 1) / (total + 1)).sum(axis=-1)
        return pseudo_count(before, after)

    def __call__(self, seen: Observations) -> Float[np.ndarray, "task batch"]:
        return (self.count(seen) + 0.01) ** -0.5

    def _place(self, seen: Observations) -> tuple[np.ndarray, ...]:
        symbols, first, second = self.alphabet(seen)
        rows = np.arange(len(seen))[:, None, None]
        return rows, self.alphabet.positions, first, second, symbols


def gain_bonus(gain: np.ndarray, updates: np.ndarray) -> np.ndarray:
    """1/√N̂, for N̂ = 1/(exp(0.1·max(PG, 0)/√t) − 1) (Ostrovski et al. 2017, Eq. 3)."""
    return np.sqrt(np.expm1(np.clip(0.1 * gain / np.sqrt(updates), 0, 50)))


class PredictionGain:
    """The density is a small autoregressive network, trained by RMSprop on each arrival.

    A replayed observation's gain is that of a step on it alone, which is then forgotten.
    """

    WIDTH = 16
    RATE = 0.001
    DECAY = 0.999

    def __init__(
        self, spaces: Spaces, tasks: int, levels: int, rng: np.random.Generator, device: str
    ) -> None:
        self.alphabet = Alphabet(spaces, levels)
        self.device = device
        positions = len(self.alphabet.positions)
        sizes = [(positions, self.WIDTH), (2 * levels, self.WIDTH), (self.WIDTH, levels)]
        self.weights = draw_weights(sizes, (tasks, 1), rng, device)
        self.squares = [torch.zeros_like(part) for part in self.weights]
        self.updates = np.zeros(tasks, np.int64)

    def update(
        self, seen: Shaped[np.ndarray, " task *observation"], active: Bool[np.ndarray, " task"]
    ) -> None:
        _, weights, squares = self._try_step(seen[:, None])
        chosen = torch.from_numpy(active).to(self.device)
        for old, new in zip(self.weights + self.squares, weights + squares, strict=True):
            old[chosen] = new[chosen]
        self.updates += active

    def gain(self, seen: Observations) -> Float[np.ndarray, "task batch"]:
        """PG = ln ρ′ − ln ρ."""
        before, weights, _ = self._try_step(seen)
        return (self.log_density(weights, seen) - before).double().cpu().numpy()

    def __call__(self, seen: Observations) -> Float[np.ndarray, "task batch"]:
        return gain_bonus(self.gain(seen), np.maximum(self.updates, 1)[:, None])

    def log_density(self, weights: Weights, seen: Observations) -> Float[Tensor, "task batch"]:
        """Each observation has its own copy of the weights."""
        symbols, *context = (
            torch.from_numpy(x).flatten(0, 1).to(self.device) for x in self.alphabet(seen)
        )
        (places, shared), (reading, bias), (writing, prior) = as_layers(weights)
        read = one_hot(torch.stack(context, dim=-1), self.alphabet.levels).flatten(-2).float()
        hidden = (read @ reading + bias + places + shared).relu()
        chances = (hidden @ writing + prior).log_softmax(dim=-1).gather(-1, symbols[..., None])
        return chances.sum(dim=(1, 2)).unflatten(0, seen.shape[:2])

    def _try_step(
        self, seen: Observations
    ) -> tuple[Float[Tensor, "task batch"], Weights, Weights]:
        """Return ln ρ, and the weights and RMSprop's state after learning each observation."""
        copies = [w.repeat(1, seen.shape[1], 1, 1).requires_grad_() for w in self.weights]
        before = self.log_density(copies, seen)
        gradients = torch.autograd.grad(before.sum(), copies)
        weights = []
        squares = []
        for part, square, g in zip(self.weights, self.squares, gradients, strict=True):
            squares.append(torch.addcmul(self.DECAY * square, g, g, value=1 - self.DECAY))
            weights.append(part.addcdiv(g, (squares[-1] + 1e-8).sqrt_(), value=self.RATE))
        return before.detach(), weights, squares
