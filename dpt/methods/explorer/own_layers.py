"""The user's own layers, in the place of the explorer's transformer."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from baselines.errors import InputError
from baselines.protocol import Spaces
from data_gen.io.own_code import blaming, resolve
from dpt.planning.network import Pairs
from dpt.planning.settings import ExplorerNetwork
from dpt.runtime.devices import seeded


class OwnLayers(nn.Module):
    """`Net(width, layers)` maps (batch, tokens, width) to the same shape."""

    def __init__(self, settings: ExplorerNetwork) -> None:
        super().__init__()
        self.path = settings.network
        build = resolve(self.path)
        with blaming(self.path):
            self.network = build(settings.width, settings.layers)
        if not isinstance(self.network, nn.Module):
            raise InputError(f"{self.path} must be an nn.Module, built as Net(width, layers)")

    def forward(self, pairs: Pairs, *moves: Any) -> Pairs:
        tokens = pairs.flatten(1, 2)
        with blaming(self.path):
            outputs = self.network(tokens)
        if not isinstance(outputs, Tensor) or outputs.shape != tokens.shape:
            found = tuple(outputs.shape) if isinstance(outputs, Tensor) else "no tensor"
            raise InputError(
                f"{self.path} must keep the shape (batch, tokens, width), here "
                f"{tuple(tokens.shape)}, and gave {found}"
            )
        return outputs.reshape(pairs.shape)


@torch.no_grad()
def probe_layers(settings: ExplorerNetwork, spaces: Spaces) -> Float[Tensor, " width"]:
    """Try them on fixed tokens. Returns an output, which shows a later change in them."""
    with seeded(0):
        layers = OwnLayers(settings).eval()
        # A layer that starts at zero would hide a fault.
        for parameter in layers.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
        pairs = torch.randn(2, spaces.states, spaces.actions, settings.width)
        together = layers(pairs)
        alone = layers(pairs[1:])
    if not together.isfinite().all():
        raise InputError(f"{settings.network} gave NaN or an infinity, for ordinary tokens")
    if not torch.allclose(together[1:], alone, rtol=1e-3, atol=1e-3):
        raise InputError(
            f"{settings.network} mixes the tasks of a batch; its first axis is the batch, as "
            "with batch_first=True"
        )
    return alone[0, -1, -1]
