"""One token per state and action, so that cost does not grow with experience."""

from typing import NamedTuple

import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import gelu

from dpt.networks.blocks import OutputLinear, Tokens
from dpt.networks.config import DecisionPretrainedConfig
from dpt.networks.inputs import COUNT_FEATURES, Logits, Queries, Totals, count_features, one_hot
from dpt.networks.pairs import (
    REWARD_FEATURES,
    Answers,
    frequencies,
    precedents,
    reward_features,
)

Pairs = Float[Tensor, "batch state action width"]


class Digest(NamedTuple):
    pairs: Pairs
    # Their mean over the actions.
    states: Float[Tensor, "batch state width"]


class TallyEncoding(nn.Module):
    """Where actions are exchangeable, tokens do not say which action they are.

    Relabelling actions then relabels the logits exactly, and any number of actions will do.
    """

    def __init__(self, config: DecisionPretrainedConfig) -> None:
        super().__init__()
        spaces = config.get_spaces()
        self.settings = config.settings
        self.states = spaces.states
        width = self.settings.width
        self.statistics = nn.Linear(REWARD_FEATURES + 4 * self.states, width)
        named_actions = 1 if config.exchangeable_actions else spaces.actions
        self.identity = nn.Embedding(self.states * named_actions, width)
        self.step = nn.Embedding(spaces.period, width)
        self.query = nn.Linear(2 * width, width)
        self.candidate = nn.Linear(width, width)
        self.answer = nn.Linear(width, 2 * width)
        self.precedent = nn.Linear(4, width)
        self.head = OutputLinear(width, 1)
        if self.settings.budget:
            self.budget = OutputLinear(COUNT_FEATURES, width)

    def embed_context(self, context: Totals, start: int) -> Tokens:
        # A single move can settle a question that a frequency hardly shows.
        moves = torch.stack([frequencies(context), context.next_counts.clamp(max=1)], -2)
        # Successors appear twice: by number, and counting on from the token's state.
        relative = torch.stack(
            [moves[:, state].roll(-state, dims=-1) for state in range(self.states)], dim=1
        )
        rewards = reward_features(context)
        features = torch.cat([rewards, moves.flatten(-2), relative.flatten(-2)], dim=-1)
        identity = rearrange(self.identity.weight, "(s a) w -> s a w", s=self.states)
        pairs = self.statistics(features) + identity
        if self.settings.budget:
            pairs = pairs + self.budget(count_features(context.episodes_left))[:, None, None]
        return pairs.flatten(1, 2)

    def digest(self, context: Totals, tokens: Tokens) -> Digest:
        pairs = rearrange(tokens, "b (s a) w -> b s a w", s=self.states)
        return Digest(pairs, pairs.mean(dim=2))

    def embed_queries(self, queries: Queries, digest: Digest, first: int) -> Answers:
        """A query is its state's tokens, averaged, and the token of the last choice."""
        pairs = digest.pairs
        here = _lookup(digest.states, queries.states[:, :, first:])
        steps = queries.states.shape[-1]
        step = torch.arange(first, steps, device=pairs.device)
        choice = (queries.states * pairs.shape[2] + queries.actions)[..., step - 1]
        last_choice = (
            _lookup(pairs.flatten(1, 2), choice) * (step[:, None] > 0) * self.settings.xi
        )
        return self.query(torch.cat([here, last_choice], -1)) + self.step.weight[first:steps]

    def logits(self, answers: Answers, queries: Queries, digest: Digest, first: int) -> Logits:
        """Each action's logit is read from its own token."""
        pairs = digest.pairs
        states = queries.states[:, :, first:]
        if states[0].numel() > pairs.shape[1]:
            # There are fewer states to transform than queries.
            tokens = _lookup(self.candidate(pairs), states)
        else:
            tokens = self.candidate(_lookup(pairs, states))
        earlier = precedents(queries, pairs.shape[2], first) * self.settings.xi
        candidates = tokens + self.precedent(earlier)
        gain, shift = self.answer(answers)[..., None, :].chunk(2, dim=-1)
        return self.head(gelu(candidates * (1 + gain) + shift))[..., 0]


def _lookup(
    table: Float[Tensor, "batch state *item"], states: Int[Tensor, "batch episode step"]
) -> Float[Tensor, "batch episode step *item"]:
    """Index by state. Training uses a product, whose gradient is faster than a scatter."""
    if table.requires_grad:
        rows = one_hot(states.flatten(1), table.shape[1]) @ table.flatten(2)
    else:
        first = table.shape[1] * torch.arange(len(table), device=table.device)
        rows = table.flatten(0, 1).index_select(
            0, (first[:, None] + states.flatten(1)).flatten()
        )
    return rows.reshape(*states.shape, *table.shape[2:])
