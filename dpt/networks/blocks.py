"""A transformer block and its key-value cache."""

import torch
from einops import rearrange
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, pad, scaled_dot_product_attention

Tokens = Float[Tensor, "batch token width"]
KeysValues = Float[Tensor, "2 batch head token channel"]
Attended = Float[Tensor, "batch head token channel"]


class KeyValueCache:
    """What one block can attend to.

    With a `capacity` it is written in place, which suits acting. Without one it grows
    by concatenation, which gradients can pass through.
    """

    def __init__(self, capacity: int | None = None) -> None:
        self.capacity = capacity
        # Lower this to forget the latest tokens.
        self.length = 0
        self.store: Tensor | None = None

    def extend(self, new: KeysValues) -> KeysValues:
        """Append tokens, and return all that are held."""
        start = self.length
        self.length += new.shape[-2]
        if self.capacity is None:
            kept = [] if self.store is None else [self.store[..., :start, :]]
            self.store = torch.cat([*kept, new], dim=-2) if kept else new
            return self.store
        if self.store is None:
            self.store = new.new_empty(*new.shape[:-2], self.capacity, new.shape[-1])
        if (missing := self.length - self.store.shape[-2]) > 0:
            self.store = pad(self.store, (0, 0, 0, max(missing, self.capacity)))
        self.store[..., start : self.length, :] = new
        return self.store[..., : self.length, :]

    def attend(self, queries: Attended, new: KeysValues, mask: Tensor | None) -> Attended:
        keys, values = self.extend(new)
        return scaled_dot_product_attention(queries, keys, values, mask)

    def move_latest(self, positions: Int[Tensor, " batch"]) -> None:
        """Copy the latest token to a position of its own in each row."""
        assert self.store is not None
        latest = self.store[..., self.length - 1, :].transpose(0, 1).clone()
        self.store[:, torch.arange(len(positions), device=positions.device), :, positions] = (
            latest
        )


class OutputLinear(nn.Linear):
    """Initialised to zero, so that blocks start as the identity and the policy as uniform."""


def initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | nn.Conv2d):
        std = 0.0 if isinstance(module, OutputLinear) else module.weight[0].numel() ** -0.5
        nn.init.normal_(module.weight, std=std)
        assert module.bias is not None
        nn.init.zeros_(module.bias)
    elif isinstance(module, nn.Embedding):
        nn.init.normal_(module.weight, std=0.3)


class Block(nn.Module):
    """Attention, then a two-layer network, each on a normalised residual stream."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.attention_out = OutputLinear(width, width)
        self.hidden = nn.Linear(width, 3 * width)
        self.hidden_out = OutputLinear(3 * width, width)

    def keys_values(self, tokens: Tokens) -> KeysValues:
        pattern = "b t (kv h c) -> kv b h t c"
        return rearrange(self.key_value(tokens), pattern, kv=2, h=self.heads)

    def forward(
        self,
        tokens: Tokens,
        cache: KeyValueCache,
        mask: Bool[Tensor, "*batch token key"] | None,
        pooled: int = 1,
    ) -> Tokens:
        """Add the tokens to the cache, and let each attend to where `mask` is true.

        So many neighbouring tokens are `pooled` into each one that is attended to.
        """
        normed = normalise(tokens)
        sources = normed if pooled == 1 else normed.unflatten(1, (-1, pooled)).mean(dim=2)
        queries = rearrange(self.query(normed), "b t (h c) -> b h t c", h=self.heads)
        attended = cache.attend(queries, self.keys_values(sources), mask)
        attended = rearrange(attended, "b h t c -> b t (h c)")
        tokens = tokens + self.attention_out(attended)
        return tokens + self.hidden_out(gelu(self.hidden(normalise(tokens))))


def normalise(tokens: Float[Tensor, "*batch width"]) -> Float[Tensor, "*batch width"]:
    return layer_norm(tokens, tokens.shape[-1:])
