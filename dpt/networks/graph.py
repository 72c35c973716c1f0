"""A tally whose tokens name no state or action, so that it serves MDPs of any shape."""

from typing import NamedTuple

import torch
from einops import einsum, rearrange
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import gelu

from dpt.networks.blocks import OutputLinear, Tokens
from dpt.networks.config import DecisionPretrainedConfig
from dpt.networks.inputs import COUNT_FEATURES, Queries, Totals, count_features
from dpt.networks.pairs import (
    REWARD_FEATURES,
    Answers,
    frequencies,
    mean_rewards,
    precedents,
    reward_features,
)

POINTER_CHANNELS = 8
# At first, an advantage of the rewards' whole range is worth this logit.
SHARPNESS = 16.0
HABIT = 4.0


class Plan(NamedTuple):
    states: Float[Tensor, "batch state width"]
    # Per step of the horizon.
    values: Float[Tensor, "batch step state"]
    logits: Float[Tensor, "batch step state action"]
    # What each of an action's precedents in ξ adds to its logit.
    habits: Float[Tensor, "batch state action 4"]


class GraphEncoding(nn.Module):
    """The tokens describe an MDP to believe in, and the policy is to plan in it.

    Next-state frequencies are not features: they weight what passes between tokens.
    Renumbering states or actions therefore renumbers the logits exactly.
    """

    def __init__(self, config: DecisionPretrainedConfig) -> None:
        super().__init__()
        self.settings = config.settings
        width = self.settings.width
        self.statistics = nn.Linear(REWARD_FEATURES + 2, width)
        self.run = nn.Linear(3 * COUNT_FEATURES, width)
        self.neighbours = nn.Linear(2 * width, width)
        self.combine = nn.Linear(width, width)
        self.belief = OutputLinear(width, 8)
        self.pointer = OutputLinear(width, POINTER_CHANNELS)
        self.target = nn.Linear(width, POINTER_CHANNELS)
        self.habit = OutputLinear(width, 4)
        self.summary = nn.Linear(2 * width, width)
        self.outlook = nn.Linear(2, width)
        if self.settings.budget:
            self.budget = OutputLinear(COUNT_FEATURES, width)

    def embed_context(self, context: Totals, start: int) -> Tokens:
        moves = frequencies(context)
        shape = torch.stack([einsum(moves, "b s a s -> b s a"), moves.amax(dim=-1)], dim=-1)
        features = torch.cat([reward_features(context), shape], dim=-1)
        sizes = moves.new_tensor([context.horizon, *moves.shape[1:3]])
        run = self.run(count_features(sizes).flatten()).expand(len(moves), -1)
        if self.settings.budget:
            run = run + self.budget(count_features(context.episodes_left))
        pairs = self.statistics(features) + run[:, None, None]
        heard = self.neighbours(_with_whole(gelu(pairs).mean(dim=2)))[:, :, None]
        return (pairs + self.combine(gelu(pairs + heard))).flatten(1, 2)

    def digest(self, context: Totals, tokens: Tokens) -> Plan:
        """Back values up along the believed moves, as Tamar et al.'s (2016) networks do."""
        pairs = rearrange(tokens, "b (s a) w -> b s a w", s=context.counts.shape[1])
        with torch.autocast(pairs.device.type, enabled=False):
            return self._believe_and_plan(context, pairs.float())

    def _believe_and_plan(
        self, context: Totals, pairs: Float[Tensor, "batch state action width"]
    ) -> Plan:
        states = pairs.mean(dim=2)
        counts = context.counts
        guess, bonus, reward_doubt, move_doubt, hope, stay, sharpness, bias = self.belief(
            pairs
        ).unbind(dim=-1)

        mean = mean_rewards(context)[..., 0]
        reward = guess.lerp(mean, _trust(counts, reward_doubt)) + bonus / (1 + counts).sqrt()
        # What its own moves leave open, a token gives to the best state, or where it points.
        trust = _trust(counts, move_doubt)
        to_best = (1 - trust) * (hope - 1).sigmoid()
        pointed = einsum(self.pointer(pairs), self.target(states), "b s a c, b n c -> b s a n")
        itself = torch.eye(counts.shape[1], device=counts.device)[:, None]
        pointed = (pointed + stay[..., None] * itself).softmax(dim=-1)
        moves = trust[..., None] * frequencies(context)
        moves = moves + (1 - trust - to_best)[..., None] * pointed

        q = _plan(reward, moves, to_best, context.horizon)
        values = q.amax(dim=-1)
        scale = SHARPNESS * sharpness.mean(dim=-1, keepdim=True).clamp(max=6).exp()
        logits = scale[:, None] * (q - values[..., None]) + bias[:, None]
        summary = self.summary(_with_whole(states))
        return Plan(summary, values / context.horizon, logits, HABIT * self.habit(pairs))

    def embed_queries(self, queries: Queries, plan: Plan, first: int) -> Answers:
        """Only a critic reads these."""
        row, step, state = _where(queries, first)
        value = plan.values[row, step, state]
        progress = (step / plan.values.shape[1]).expand_as(value)
        return plan.states[row, state] + self.outlook(torch.stack([value, progress], dim=-1))

    def logits(
        self, answers: Answers, queries: Queries, plan: Plan, first: int
    ) -> Float[Tensor, "batch episode step action"]:
        row, step, state = _where(queries, first)
        logits = plan.logits[row, step, state]
        if not self.settings.xi:
            return logits
        earlier = precedents(queries, logits.shape[-1], first)
        return logits + (earlier * plan.habits[row, state]).sum(dim=-1)


def _plan(
    reward: Float[Tensor, "batch state action"],
    moves: Float[Tensor, "batch state action next_state"],
    to_best: Float[Tensor, "batch state action"],
    horizon: int,
) -> Float[Tensor, "batch step state action"]:
    # The axes of a small MDP are too short to vectorise, so the batch goes last.
    reward, moves, to_best = (x.movedim(0, -1).contiguous() for x in (reward, moves, to_best))
    q = [reward]
    for _ in range(horizon - 1):
        v = q[-1].amax(dim=1)
        q.append(reward + (moves * v).sum(dim=2) + to_best * v.amax(dim=0))
    return torch.stack(q[::-1]).movedim(-1, 0)


def _trust(
    counts: Float[Tensor, "*pair"], log_doubt: Float[Tensor, "*pair"]
) -> Float[Tensor, "*pair"]:
    """The weight of the data, against a prior that is worth so many observations."""
    return counts / (counts + log_doubt.clamp(-10, 10).exp())


def _with_whole(states: Float[Tensor, "batch state w"]) -> Float[Tensor, "batch state 2*w"]:
    return torch.cat([states, states.mean(dim=1, keepdim=True).expand_as(states)], dim=-1)


def _where(queries: Queries, first: int) -> tuple[Int[Tensor, "..."], ...]:
    """Index the queries' rows, steps and states."""
    (rows, _, steps) = queries.states.shape
    device = queries.states.device
    row = torch.arange(rows, device=device)[:, None, None]
    return row, torch.arange(first, steps, device=device), queries.states[:, :, first:]
