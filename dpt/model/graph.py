"""A tally whose tokens name no state or action, so that it serves MDPs of any shape."""

from typing import NamedTuple

import torch
from einops import einsum, rearrange
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import gelu

from dpt.model.blocks import OutputLinear, Tokens
from dpt.model.config import DecisionPretrainedConfig
from dpt.model.inputs import EVIDENCE_FEATURES, Queries, Totals, evidence, one_hot
from dpt.model.pairs import (
    REWARD_FEATURES,
    Answers,
    PairEncoding,
    Pairs,
    frequencies,
    mean_rewards,
    reward_features,
)

# How many value functions are backed up side by side.
CHANNELS = 4
# An advantage is read at these magnifications, in units of the largest reward.
ZOOMS = (1.0, 4.0, 16.0)


class Plan(NamedTuple):
    pairs: Pairs
    advantages: Float[Tensor, "batch step state action channel"]


class GraphEncoding(PairEncoding):
    """Next-state frequencies are not features. They weight what passes between tokens.

    Renumbering states or actions therefore renumbers the logits exactly.
    """

    def __init__(self, config: DecisionPretrainedConfig) -> None:
        super().__init__()
        settings = config.get_settings()
        width = settings.width
        self.statistics = nn.Linear(REWARD_FEATURES + 2, width)
        self.neighbours = nn.Linear(2 * width + EVIDENCE_FEATURES, width)
        self.combine = nn.Linear(width, width)
        self.belief = nn.Linear(width, 3 * CHANNELS)
        self.steps_left = nn.Linear(EVIDENCE_FEATURES, width)
        self.advantage = nn.Linear(len(ZOOMS) * CHANNELS, width)
        self.preference = OutputLinear(CHANNELS, 1)
        self.add_readout(settings)

    def embed_context(self, context: Totals, start: int) -> Tokens:
        moves = frequencies(context)
        stays = einsum(moves, "b s a s -> b s a")
        shape = torch.stack([stays, moves.amax(dim=-1)], dim=-1)
        features = torch.cat([reward_features(context, context.max_reward), shape], dim=-1)
        pairs = self.with_budget(self.statistics(features), context)
        # Each token also hears from its own state's tokens, and from all.
        state = gelu(pairs).mean(dim=2)
        task = state.mean(dim=1, keepdim=True).expand_as(state)
        horizon = evidence(torch.full_like(state[..., 0], context.horizon))
        heard = self.neighbours(torch.cat([state, task, horizon], dim=-1))[:, :, None]
        return (pairs + self.combine(gelu(pairs + heard))).flatten(1, 2)

    def digest(self, context: Totals, tokens: Tokens) -> Plan:
        """Back values up along the observed moves, as Tamar et al.'s (2016) networks do.

        Each token sets its bonus, how far its frequencies are trusted, and how hopeful it
        is about where it may lead instead: from an average state to the best.
        """
        states, counts = context.counts.shape[1], context.counts.flatten(1)[..., None]
        bonus, doubt, hope = self.belief(tokens).chunk(3, dim=-1)
        reward = mean_rewards(context, context.max_reward).flatten(1, 2)
        reward = reward + bonus / (1 + counts).sqrt()
        trust = counts / (counts + doubt.clamp(-10, 10).exp())
        to_best = (1 - trust) * hope.sigmoid()
        to_any, moves = 1 - trust - to_best, frequencies(context).flatten(1, 2)

        q = [reward.unflatten(1, (states, -1))]
        for _ in range(context.horizon - 1):
            v = q[-1].amax(dim=2)
            elsewhere = to_best * v.amax(1, keepdim=True) + to_any * v.mean(1, keepdim=True)
            q.append((reward + trust * (moves @ v) + elsewhere).unflatten(1, (states, -1)))
        by_step = torch.stack(q[::-1], dim=1)
        pairs = rearrange(tokens, "b (s a) w -> b s a w", s=states)
        return Plan(pairs, by_step - by_step.amax(dim=3, keepdim=True))

    def embed_queries(self, queries: Queries, plan: Plan, first: int) -> Answers:
        step = torch.arange(first, queries.states.shape[-1], device=queries.states.device)
        left = self.steps_left(evidence(plan.advantages.shape[1] - step))
        return self.ask(queries, plan.pairs, first) + left

    def logits(
        self, answers: Answers, queries: Queries, plan: Plan, first: int
    ) -> Float[Tensor, "batch episode step action"]:
        by_step = plan.advantages[:, first : queries.states.shape[-1]]
        here = one_hot(queries.states[:, :, first:], by_step.shape[2])
        advantages = einsum(here, by_step, "b e h s, b h s a c -> b e h a c")
        seen = torch.cat([(zoom * advantages).tanh() for zoom in ZOOMS], dim=-1)
        candidates = self.candidates(queries, plan.pairs, first) + self.advantage(seen)
        direct = self.preference(ZOOMS[1] * advantages)[..., 0]
        return self.choose(answers, candidates) + direct
