"""One token per state and action, so that cost does not grow with experience."""

import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import gelu

from dpt.model.blocks import OutputLinear, Tokens
from dpt.model.config import DecisionPretrainedConfig
from dpt.model.inputs import EVIDENCE_FEATURES, Queries, Totals, evidence, one_hot, previous


class TallyEncoding(nn.Module):
    """Each action's logit is read from its own token.

    Where actions are exchangeable, tokens do not say which action they are. Relabelling
    actions then relabels the logits exactly, and any number of actions will do.
    """

    def __init__(self, config: DecisionPretrainedConfig) -> None:
        super().__init__()
        spaces, settings = config.get_spaces(), config.get_settings()
        self.states, self.reward_scale = spaces.states, config.reward_scale
        self.xi = settings.xi
        width = settings.width
        self.statistics = nn.Linear(2 * EVIDENCE_FEATURES + 2 + 4 * self.states, width)
        named_actions = 1 if config.exchangeable_actions else spaces.actions
        self.identity = nn.Embedding(self.states * named_actions, width)
        self.step = nn.Embedding(spaces.period, width)
        self.query = nn.Linear(2 * width, width)
        self.candidate = nn.Linear(width, width)
        self.answer = nn.Linear(width, 2 * width)
        self.precedent = nn.Linear(4, width)
        self.head = OutputLinear(width, 1)

    def embed_context(self, context: Totals, start: int) -> Tokens:
        counts = context.counts[..., None]
        mean = context.reward_sums[..., None] / counts.clamp(min=1) / self.reward_scale
        amount = evidence(context.counts)
        # A single reward or move can settle a question that a frequency hardly shows.
        ever_paid = torch.tanh(mean * counts)
        ever_moved = context.next_counts.clamp(max=1)
        moves = torch.stack([context.next_counts / counts.clamp(min=1), ever_moved], -2)
        # Successors appear twice: by number, and counting on from the token's state.
        relative = torch.stack(
            [moves[:, state].roll(-state, dims=-1) for state in range(self.states)], dim=1
        )
        features = [amount, amount * mean, mean, ever_paid]
        features += [moves.flatten(-2), relative.flatten(-2)]
        identity = rearrange(self.identity.weight, "(s a) w -> s a w", s=self.states)
        tokens = self.statistics(torch.cat(features, dim=-1)) + identity
        return rearrange(tokens, "b s a w -> b (s a) w")

    def embed_queries(
        self, queries: Queries, context: Tokens, first: int
    ) -> Float[Tensor, "batch episode step width"]:
        """A query is its state's tokens, averaged, and the token of the last choice."""
        steps, actions = queries.states.shape[-1], context.shape[1] // self.states
        by_state = rearrange(context, "b (s a) w -> b s a w", s=self.states).mean(dim=2)
        here = _lookup(by_state, queries.states[:, :, first:])
        choice = one_hot(queries.states * actions + queries.actions, context.shape[1])
        last_choice = (previous(choice)[:, :, first:] * self.xi) @ context[:, None]
        return self.query(torch.cat([here, last_choice], -1)) + self.step.weight[first:steps]

    def logits(
        self,
        answers: Float[Tensor, "batch episode step width"],
        queries: Queries,
        context: Tokens,
        first: int,
    ) -> Float[Tensor, "batch episode step action"]:
        tokens = rearrange(context, "b (s a) w -> b s a w", s=self.states)
        candidates = self.candidate(_lookup(tokens, queries.states[:, :, first:]))
        precedents = _precedents(queries, tokens.shape[2], first) * self.xi
        gain, shift = self.answer(answers)[..., None, :].chunk(2, dim=-1)
        hidden = (candidates + self.precedent(precedents)) * (1 + gain) + shift
        return self.head(gelu(hidden))[..., 0]


def _lookup(
    table: Float[Tensor, "batch state *item"], states: Int[Tensor, "batch episode step"]
) -> Float[Tensor, "batch episode step *item"]:
    """Index by state, as a product: its gradient is faster than a scatter's."""
    rows = one_hot(states.flatten(1), table.shape[1]) @ table.flatten(2)
    return rows.reshape(*states.shape, *table.shape[2:])


def _precedents(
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
