"""From an observation of any kind to a vector of features."""

import math

import torch
from einops import rearrange
from jaxtyping import Float, Shaped
from torch import Tensor, nn
from torch.nn.functional import pad

from baselines.protocol import Spaces
from dpt.networks.inputs import one_hot

CHANNELS = 16


class Observations(nn.Module):
    """The features always span a constant, so a product with them keeps its other factor."""

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        self.kind = spaces.observation_kind
        self.grid = spaces.grid
        if self.kind == "index":
            self.size = sum(self.grid) if self.grid else spaces.states
        elif self.kind == "vector":
            self.size = spaces.observation_shape[0] + 1
        else:
            height, width, colours = spaces.observation_shape
            self.size = CHANNELS + 1
            self.encoder = nn.Sequential(
                nn.Conv2d(colours, CHANNELS, 3, stride=2, padding=1),
                nn.GELU(),
                nn.Conv2d(CHANNELS, CHANNELS, 3, stride=2, padding=1),
                nn.GELU(),
                nn.Flatten(),
                nn.Linear(CHANNELS * math.ceil(height / 4) * math.ceil(width / 4), CHANNELS),
                nn.LayerNorm(CHANNELS, elementwise_affine=False),
            )

    def forward(self, seen: Shaped[Tensor, "*batch"]) -> Float[Tensor, "*batch feature"]:
        if self.grid:
            # By coordinate, so that a goal that was never trained on is still familiar.
            x = seen // self.grid[1]
            y = seen % self.grid[1]
            return torch.cat([_at_least(x, self.grid[0]), _at_least(y, self.grid[1])], dim=-1)
        if self.kind == "index":
            return one_hot(seen, self.size)
        if self.kind == "image":
            images = rearrange(seen.flatten(0, -4), "b h w c -> b c h w") / 64 - 2
            seen = self.encoder(images).reshape(*seen.shape[:-3], CHANNELS) / 2
        return pad(seen, (0, 1), value=1)


def _at_least(value: Tensor, size: int) -> Float[Tensor, "*batch size"]:
    """Mark whether the value reaches 0, 1, 2, …, which keeps near cells alike."""
    return (value[..., None] >= torch.arange(size, device=value.device)).float() - 0.5
