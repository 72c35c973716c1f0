"""The paper's encoding: one token per transition."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from dpt.model.blocks import OutputLinear, Tokens
from dpt.model.config import DecisionPretrainedConfig
from dpt.model.inputs import (
    EVIDENCE_FEATURES,
    Queries,
    Transitions,
    evidence,
    one_hot,
    previous,
)


class TransitionEncoding(nn.Module):
    """Tokens carry no position: the posterior does not depend on their order."""

    def __init__(self, config: DecisionPretrainedConfig) -> None:
        super().__init__()
        spaces, settings = config.get_spaces(), config.get_settings()
        self.states, self.actions = spaces.states, spaces.actions
        self.reward_scale, self.xi = config.reward_scale, settings.xi
        width, pairs = settings.width, self.states * self.actions
        self.transition = nn.Linear(2 * pairs + 2 * self.states, width)
        self.query = nn.Linear(self.states + pairs + EVIDENCE_FEATURES, width)
        self.step = nn.Embedding(spaces.period, width)
        self.head = OutputLinear(width, self.actions)

    def embed_context(self, context: Transitions) -> Tokens:
        pair = self._pair(context.state, context.action)
        # Averaging pair ⊗ reward gives each pair's reward sum.
        reward = context.reward[..., None] / self.reward_scale
        ends = one_hot(context.state, self.states), one_hot(context.next_state, self.states)
        return self.transition(torch.cat([pair, pair * reward, *ends], dim=-1))

    def embed_queries(
        self, queries: Queries, context: Tokens, first: int
    ) -> Float[Tensor, "batch episode step width"]:
        steps = queries.states.shape[-1]
        last_choice = previous(self._pair(queries.states, queries.actions)) * self.xi
        # Attention averages, so it cannot tell how much evidence there is.
        amount = evidence(queries.context_lengths[..., None].expand(-1, -1, steps))
        features = torch.cat([one_hot(queries.states, self.states), last_choice, amount], -1)
        return self.query(features[:, :, first:]) + self.step.weight[first:steps]

    def logits(
        self,
        answers: Float[Tensor, "batch episode step width"],
        queries: Queries,
        context: Tokens,
        first: int,
    ) -> Float[Tensor, "batch episode step action"]:
        return self.head(answers)

    def _pair(self, state: Tensor, action: Tensor) -> Float[Tensor, "*batch pair"]:
        return one_hot(state * self.actions + action, self.states * self.actions)
