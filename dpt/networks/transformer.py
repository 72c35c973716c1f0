"""The Decision-Pretrained Transformer: P(a* | query state, context, ξ)."""

from dataclasses import dataclass
from typing import Any

import torch
from einops import rearrange, repeat
from jaxtyping import Bool
from torch import Tensor, nn

from dpt.config.networks import Attention
from dpt.networks.blocks import Block, KeyValueCache, Tokens, initialise, normalise
from dpt.networks.config import DecisionPretrainedConfig
from dpt.networks.folding import FoldedCache, PrefixReader
from dpt.networks.graph import GraphEncoding
from dpt.networks.inputs import Answer, Context, Logits, Queries
from dpt.networks.pretrained import StoredModel
from dpt.networks.tally import TallyEncoding
from dpt.networks.transitions import TransitionEncoding

ENCODINGS = {"transitions": TransitionEncoding, "tally": TallyEncoding, "graph": GraphEncoding}


@dataclass
class Memory:
    """A context that has been read: each block's cache, and the encoding's digest of it."""

    context_caches: list[KeyValueCache]
    query_caches: list[KeyValueCache]
    # Tokens of context held. In the query caches, the episode's own steps follow them.
    length: int = 0
    digest: Any = None


class DecisionPretrainedTransformer(StoredModel):
    """Context layers read the data; query layers then play an episode against it.

    `forward` does both at once, for training. Acting calls `read` once per episode and
    `answer` once per step, so no token is computed twice.
    """

    config: DecisionPretrainedConfig
    config_class = DecisionPretrainedConfig
    main_input_name = "context"

    def __init__(self, config: DecisionPretrainedConfig) -> None:
        super().__init__(config)
        settings = config.settings
        assert isinstance(settings, Attention)
        self.settings = settings
        self.is_tally = settings.context == "tally"
        self.encoding: Any = ENCODINGS[config.architecture["encoding"]](config)
        self.context_blocks, self.query_blocks = (
            nn.ModuleList(Block(settings.width, settings.heads) for _ in range(layers))
            for layers in (settings.context_layers, settings.query_layers)
        )
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        initialise(module)

    def matrices(self) -> list[nn.Parameter]:
        """Return the weights for Muon."""
        weights = (*self.context_blocks.parameters(), *self.query_blocks.parameters())
        return [weight for weight in weights if weight.ndim == 2]

    def forward(self, context: Context, queries: Queries) -> Logits:
        return self.respond(context, queries).logits

    def respond(self, context: Context, queries: Queries) -> Answer:
        if self.folds and queries.actions.shape[-1] == 1:
            read = PrefixReader(self.encoding.features(context), queries.context_lengths)
            embedding = self.encoding.transition
            memory = Memory([], [FoldedCache(b, embedding, read) for b in self.query_blocks])
        else:
            self.read(context, memory := self.new_memory())
        return self.answer(queries, memory)

    @property
    def folds(self) -> bool:
        """Whether context tokens are affine in fewer features than they have channels."""
        settings = self.settings
        is_affine = not (self.is_tally or settings.context_layers or settings.positions)
        return is_affine and self.encoding.transition.in_features < settings.width

    def new_memory(self, capacity: int | None = None) -> Memory:
        """For acting, give the tokens that a context and an episode are expected to need."""
        return Memory(
            [KeyValueCache(capacity) for _ in self.context_blocks],
            [KeyValueCache(capacity) for _ in self.query_blocks],
        )

    def read(self, context: Context, memory: Memory) -> None:
        """Append transitions to the memory, or replace its tally."""
        start = 0 if self.is_tally else memory.length
        tokens = self.encoding.embed_context(context, start)
        memory.length = start + tokens.shape[1]
        for cache in memory.context_caches + memory.query_caches:
            cache.length = start

        if self.context_blocks and self.settings.positions:
            tokens = self._read_each_episode(tokens)
        elif self.context_blocks:
            position = torch.arange(memory.length, device=tokens.device)
            mask = None if self.is_tally else position <= position[start:, None]
            for block, cache in zip(self.context_blocks, memory.context_caches, strict=True):
                tokens = block(tokens, cache, mask)
            tokens = normalise(tokens)
        for block, cache in zip(self.query_blocks, memory.query_caches, strict=True):
            assert isinstance(block, Block)
            cache.extend(block.keys_values(tokens))
        memory.digest = self.encoding.digest(context, tokens)

    def answer(self, queries: Queries, memory: Memory, first: int = 0) -> Answer:
        """Answer the steps from `first` onward.

        Skipping steps needs one episode per task, whose earlier steps were just answered.
        """
        tokens = self.encoding.embed_queries(queries, memory.digest, first)
        episodes = tokens.shape[1]
        tokens = rearrange(tokens, "b e h w -> b (e h) w")
        mask = self._query_mask(queries, memory.length, first) if self.query_blocks else None
        for block, cache in zip(self.query_blocks, memory.query_caches, strict=True):
            cache.length = memory.length + first
            tokens = block(tokens, cache, mask)
        hidden = rearrange(normalise(tokens), "b (e h) w -> b e h w", e=episodes)
        return Answer(self.encoding.logits(hidden, queries, memory.digest, first), hidden)

    def _read_each_episode(self, tokens: Tokens) -> Tokens:
        """Let a token attend to the earlier steps of its own episode only."""
        step = torch.arange(self.encoding.period, device=tokens.device)
        episodes = tokens.reshape(
            tokens.shape[:2].numel() // len(step), len(step), tokens.shape[2]
        )
        for block in self.context_blocks:
            episodes = block(episodes, KeyValueCache(), step <= step[:, None])
        return normalise(episodes).reshape(tokens.shape)

    def _query_mask(
        self, queries: Queries, context_tokens: int, first: int
    ) -> Bool[Tensor, "#batch 1 query key"]:
        """A query sees its prefix of the context, itself and, with ξ, its episode's past."""
        _, episodes, steps = queries.actions.shape
        device = queries.actions.device
        index = torch.arange(episodes * steps, device=device)
        asking = index[first:, None]
        in_episode = index // steps == asking // steps
        own = in_episode & (index <= asking) if self.settings.xi else index == asking

        lengths = repeat(queries.context_lengths, "b e -> b (e h) 1", h=steps - first)
        if self.is_tally:
            lengths = torch.full_like(lengths[:1], context_tokens)
        prefix = torch.arange(context_tokens, device=device) < lengths
        return torch.cat([prefix, own.expand(len(prefix), -1, -1)], dim=-1)[:, None]
