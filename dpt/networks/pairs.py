"""What the encodings with one token per state and action share."""

import torch
from jaxtyping import Float
from torch import Tensor

from dpt.networks.inputs import COUNT_FEATURES, Queries, Totals, count_features, one_hot

Answers = Float[Tensor, "batch episode step width"]
REWARD_FEATURES = 2 * COUNT_FEATURES + 2


def mean_rewards(context: Totals) -> Float[Tensor, "batch state action 1"]:
    return (context.reward_sums / context.counts.clamp(min=1))[..., None]


def reward_features(context: Totals) -> Float[Tensor, "batch state action 14"]:
    means = mean_rewards(context)
    amount = count_features(context.counts)
    # A single reward can settle a question that a mean hardly shows.
    ever_paid = torch.tanh(means * context.counts[..., None])
    return torch.cat([amount, amount * means, means, ever_paid], dim=-1)


def frequencies(context: Totals) -> Float[Tensor, "batch state action next_state"]:
    return context.next_counts / context.counts[..., None].clamp(min=1)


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
