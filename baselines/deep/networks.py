"""Many networks of one shape, that are computed as one."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from einops import rearrange
from jaxtyping import Bool, Float, Int, Shaped
from torch import Tensor
from torch.nn.functional import conv2d, embedding, pad
from torch.optim.adam import adam

from baselines.protocol import Spaces

# Each layer's matrix, and then its bias.
Weights = list[Float[Tensor, "task member input output"]]
Layer = tuple[Float[Tensor, "copy input output"], Float[Tensor, "copy 1 output"]]
Observations = Shaped[Tensor, "task batch *observation"]

# Channels, kernel and stride, as in Mnih et al. (2015). They need 36 pixels a side.
CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
SMALLEST_IMAGE = 36


def draw_weights(
    layers: list[tuple[int, int]],
    copies: tuple[int, int],
    rng: np.random.Generator,
    device: str,
) -> Weights:
    """Matrices have variance 1/inputs, and biases are zero."""
    weights = []
    for inputs, outputs in layers:
        matrix = rng.standard_normal((*copies, inputs, outputs), np.float32) / inputs**0.5
        weights += [torch.from_numpy(matrix), torch.zeros(*copies, 1, outputs)]
    return [part.to(device) for part in weights]


def as_layers(weights: Weights) -> list[Layer]:
    parts = [part.flatten(0, 1) for part in weights]
    return list(zip(parts[::2], parts[1::2], strict=True))


class QNetwork:
    """A perceptron, after convolutions if it sees images. A task's members share a batch."""

    def __init__(self, spaces: Spaces, frames: int, width: int, depth: int) -> None:
        self.kind = spaces.observation_kind
        layers = []
        *sides, inputs = spaces.observation_shape
        inputs *= frames
        if self.kind == "image":
            sides = [max(side, SMALLEST_IMAGE) for side in sides]
            for channels, kernel, stride in CONVOLUTIONS:
                layers.append((inputs * kernel**2, channels))
                sides = [(side - kernel) // stride + 1 for side in sides]
                inputs = channels
        sizes = [inputs * math.prod(sides), *[width] * depth, spaces.actions]
        self.layers = [*layers, *pairwise(sizes)]

    def __call__(
        self, weights: Weights, seen: Observations, head: bool = True
    ) -> Float[Tensor, "task member batch output"]:
        """Return the actions' values or, without the head, the last hidden layer."""
        (tasks, members) = weights[0].shape[:2]
        layers = as_layers(weights)
        place = None
        if self.kind == "index" and seen.shape[1] > 1:
            seen, place = _distinct(seen, states=self.layers[0][0])
        x = seen[:, None].expand(-1, members, *seen.shape[1:]).flatten(0, 1)
        if self.kind == "index":
            # A product with a one-hot vector picks a row.
            matrix, bias = layers.pop(0)
            offsets = matrix.shape[1] * torch.arange(len(x), device=x.device)[:, None]
            x = embedding(x + offsets, matrix.flatten(0, 1)).add_(bias).relu_()
        elif self.kind == "image":
            x = _convolve(x, layers)
            layers = layers[len(CONVOLUTIONS) :]
        *hidden, (last_matrix, last_bias) = layers
        for matrix, bias in hidden:
            x = torch.baddbmm(bias, x, matrix).relu_()
        x = (torch.baddbmm(last_bias, x, last_matrix) if head else x).unflatten(0, (tasks, -1))
        if place is None:
            return x
        return x.gather(2, place[:, None, :, None].expand(-1, members, -1, x.shape[-1]))


def _distinct(
    seen: Int[Tensor, "task batch"], states: int
) -> tuple[Int[Tensor, "task distinct"], Int[Tensor, "task batch"]]:
    """A batch repeats most of its states. Return each once, and where each item's went."""
    present = seen.new_zeros(len(seen), states).scatter_(1, seen, 1)
    place = present.cumsum(dim=1).gather(1, seen) - 1
    return seen.new_zeros(len(seen), int(place.max()) + 1).scatter_(1, place, seen), place


def _convolve(
    images: Shaped[Tensor, "copy batch height width channel"],
    layers: list[Layer],
) -> Float[Tensor, "copy batch feature"]:
    """Each copy is one group of a grouped convolution."""
    copies, _, height, width, _ = images.shape
    x = rearrange(images, "g b h w c -> b (g c) h w") / 255
    x = pad(x, (0, max(SMALLEST_IMAGE - width, 0), 0, max(SMALLEST_IMAGE - height, 0)))
    for (_, kernel, stride), (matrix, bias) in zip(CONVOLUTIONS, layers, strict=False):
        filters = rearrange(matrix, "g (c h w) o -> (g o) c h w", h=kernel, w=kernel)
        x = conv2d(x, filters, bias.flatten(), stride, groups=copies).relu_()
    return rearrange(x, "b (g c) h w -> g b (c h w)", g=copies)


class Adam:
    """Each task keeps its own count of steps, so that an idle one stays as it is."""

    def __init__(self, weights: Weights, rate: float) -> None:
        self.rate = rate
        self.steps = [part.new_zeros(len(part)) for part in weights]
        self.mean, self.square = ([torch.zeros_like(w) for w in weights] for _ in range(2))
        state = [part.detach() for part in weights], self.mean, self.square, self.steps
        self._by_task = [[part.unbind() for part in parts] for parts in state]

    def step(self, gradient: Sequence[Tensor], due: Bool[np.ndarray, " task"]) -> None:
        rows = np.flatnonzero(due).tolist()
        own, means, squares, steps, gradients = (
            [part[row] for part in parts for row in rows]
            for parts in (*self._by_task, [part.contiguous().unbind() for part in gradient])
        )
        adam(
            own,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
