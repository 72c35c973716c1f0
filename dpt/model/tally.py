"""One token per state and action, so that cost does not grow with experience."""

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from dpt.model.blocks import Tokens
from dpt.model.config import DecisionPretrainedConfig
from dpt.model.inputs import Queries, Totals
from dpt.model.pairs import (
    REWARD_FEATURES,
    Answers,
    Digest,
    PairEncoding,
    frequencies,
    reward_features,
)


class TallyEncoding(PairEncoding):
    """Where actions are exchangeable, tokens do not say which action they are.

    Relabelling actions then relabels the logits exactly, and any number of actions will do.
    """

    def __init__(self, config: DecisionPretrainedConfig) -> None:
        super().__init__()
        spaces, settings = config.get_spaces(), config.settings
        self.states = spaces.states
        self.statistics = nn.Linear(REWARD_FEATURES + 4 * self.states, settings.width)
        named_actions = 1 if config.exchangeable_actions else spaces.actions
        self.identity = nn.Embedding(self.states * named_actions, settings.width)
        self.step = nn.Embedding(spaces.period, settings.width)
        self.add_readout(settings)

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
        return self.with_budget(self.statistics(features) + identity, context).flatten(1, 2)

    def digest(self, context: Totals, tokens: Tokens) -> Digest:
        pairs = rearrange(tokens, "b (s a) w -> b s a w", s=self.states)
        return Digest(pairs, pairs.mean(dim=2))

    def embed_queries(self, queries: Queries, digest: Digest, first: int) -> Answers:
        steps = queries.states.shape[-1]
        return self.ask(queries, digest, first) + self.step.weight[first:steps]

    def logits(
        self, answers: Answers, queries: Queries, digest: Digest, first: int
    ) -> Float[Tensor, "batch episode step action"]:
        return self.choose(answers, self.candidates(queries, digest.pairs, first))
