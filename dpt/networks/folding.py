"""The same attention for less work, where context tokens are affine in a few features.

Each block's keys and values are then affine in them too. With those maps folded into its
queries and outputs, all blocks and heads attend to the features, which need no gradient.
"""

from collections.abc import Callable

import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import pad

from dpt.networks.blocks import Attended, Block, KeysValues, KeyValueCache

# After the features come a 1, which carries the biases, and a channel for the query itself.
Folded = Float[Tensor, "batch query head channel"]
# Queries are read in so many bands, each of which skips what none of its own can see.
BANDS = 4


class FoldedCache(KeyValueCache):
    """Each query sees itself, and what `read` shows it."""

    def __init__(
        self, block: nn.Module, embedding: nn.Linear, read: Callable[[Folded], Folded]
    ) -> None:
        assert isinstance(block, Block)
        constant = block.key_value(embedding.bias)[:, None]
        maps = torch.cat([block.key_value.weight @ embedding.weight, constant], dim=-1)
        self.to_key, self.to_value = rearrange(
            maps, "(kv h c) f -> kv h c f", kv=2, h=block.heads
        )
        self.read = read

    def attend(self, queries: Attended, new: KeysValues, mask: Tensor | None) -> Attended:
        keys, values = new.transpose(2, 3)
        queries = queries.transpose(1, 2) * queries.shape[-1] ** -0.5
        folded = (queries.flatten(2) @ torch.block_diag(*self.to_key)).unflatten(
            2, (len(self.to_key), -1)
        )
        found = self.read(torch.cat([folded, (queries * keys).sum(-1, keepdim=True)], -1))
        features, own = found.split([folded.shape[-1], 1], dim=-1)
        context = features.flatten(2) @ torch.block_diag(*self.to_value).T
        return torch.addcmul(context.view_as(values), own, values).transpose(1, 2)


class PrefixReader:
    """Shows each query its own prefix of the context. Queries in order take half the time."""

    def __init__(
        self, features: Float[Tensor, "batch time feature"], lengths: Int[Tensor, "batch query"]
    ) -> None:
        # The first token stands for the query itself, and has only the last channel.
        tokens = pad(pad(features, (0, 1), value=1), (0, 1, 1, 0))
        tokens[:, 0, -1] = 1
        # Products are faster over whole vector registers.
        self.spare = -tokens.shape[-1] % 16
        tokens = pad(tokens, (0, self.spare))
        # Row -1 - n of this view hides all but the first n + 1 tokens.
        size = tokens.shape[1]
        hidden = pad(tokens.new_zeros(size), (0, size - 1), value=-torch.inf).unfold(0, size, 1)
        self.bands = []
        for band in lengths.chunk(BANDS, dim=1):
            end = int(band.max()) + 1
            self.bands.append((tokens[:, :end], hidden[:, :end][-1 - band][:, :, None]))

    def __call__(self, queries: Folded) -> Folded:
        found = []
        bands = pad(queries, (0, self.spare)).chunk(BANDS, dim=1)
        for band, (tokens, hidden) in zip(bands, self.bands, strict=True):
            scores = (band.flatten(1, 2) @ tokens.mT).unflatten(1, band.shape[1:3]) + hidden
            found.append(scores.flatten(1, 2).softmax(dim=-1) @ tokens)
        return torch.cat(found, dim=1)[..., : queries.shape[-1]].view_as(queries)
