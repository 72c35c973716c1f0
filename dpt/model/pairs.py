"""What the encodings with one token per state and action share."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from dpt.config.networks import Network
from dpt.model import layers
from dpt.model.blocks import TORCH, OutputLinear
from dpt.model.inputs import EVIDENCE_FEATURES, Queries, Totals, evidence, one_hot

Pairs = Float[Tensor, "batch state action width"]
Answers = Float[Tensor, "batch episode step width"]
REWARD_FEATURES = 2 * EVIDENCE_FEATURES + 2


class Digest(NamedTuple):
    pairs: Pairs
    # Their mean over the actions.
    states: Float[Tensor, "batch state width"]


class PairEncoding(nn.Module):
    """Each action's logit is read from its own token."""

    def add_readout(self, settings: Network) -> None:
        width, self.settings = settings.width, settings
        self.query = nn.Linear(2 * width, width)
        self.candidate = nn.Linear(width, width)
        self.answer = nn.Linear(width, 2 * width)
        self.precedent = nn.Linear(4, width)
        self.head = OutputLinear(width, 1)
        if settings.budget:
            self.budget = OutputLinear(EVIDENCE_FEATURES, width)

    def with_budget(self, pairs: Pairs, context: Totals) -> Pairs:
        if not self.settings.budget:
            return pairs
        return pairs + self.budget(evidence(context.episodes_left))[:, None, None]

    def ask(self, queries: Queries, digest: Digest, first: int) -> Answers:
        """A query is its state's tokens, averaged, and the token of the last choice."""
        pairs, here = digest.pairs, _lookup(digest.states, queries.states[:, :, first:])
        step = torch.arange(first, queries.states.shape[-1], device=pairs.device)
        choice = (queries.states * pairs.shape[2] + queries.actions)[..., step - 1]
        last_choice = (
            _lookup(pairs.flatten(1, 2), choice) * (step[:, None] > 0) * self.settings.xi
        )
        return self.query(torch.cat([here, last_choice], -1))

    def candidates(
        self, queries: Queries, pairs: Pairs, first: int
    ) -> Float[Tensor, "batch episode step action width"]:
        states = queries.states[:, :, first:]
        if states[0].numel() > pairs.shape[1]:
            # There are fewer states to transform than queries.
            tokens = _lookup(self.candidate(pairs), states)
        else:
            tokens = self.candidate(_lookup(pairs, states))
        earlier = precedents(queries, pairs.shape[2], first) * self.settings.xi
        return tokens + self.precedent(earlier)

    def choose(
        self, answers: Answers, candidates: Float[Tensor, "batch episode step action width"]
    ) -> Float[Tensor, "batch episode step action"]:
        gain, shift = self.answer(answers)[..., None, :].chunk(2, dim=-1)
        return layers.choose(TORCH, self.head, candidates, gain, shift)


def mean_rewards(context: Totals) -> Float[Tensor, "batch state action 1"]:
    return (context.reward_sums / context.counts.clamp(min=1))[..., None]


def reward_features(context: Totals) -> Float[Tensor, "batch state action 14"]:
    return layers.reward_features(TORCH, context.counts[..., None], mean_rewards(context))


def frequencies(context: Totals) -> Float[Tensor, "batch state action next_state"]:
    return context.next_counts / context.counts[..., None].clamp(min=1)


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


def precedents(
    queries: Queries, actions: int, first: int
) -> Float[Tensor, "batch episode step action 4"]:
    """Summarise the part of ξ that was chosen in each query's own state."""
    step = torch.arange(queries.states.shape[-1], device=queries.states.device)
    lag = step[first:, None] - step
    same_state = queries.states[..., first:, None] == queries.states[..., None, :]
    seen = same_state & (lag > 0)
    # Counting in integers is deterministic on every device.
    earlier = seen.float()
    latest = earlier * (seen.cumsum(-1) == seen.sum(-1, keepdim=True))
    chosen = one_hot(queries.actions, actions)
    ever = (earlier @ chosen).clamp(max=1)
    visited = ever.amax(dim=-1, keepdim=True).expand_as(ever)
    recency = (latest / lag.clamp(min=1)) @ chosen
    return torch.stack([ever, latest @ chosen, recency, visited], dim=-1)
