"""Faster acting in a bandit, with the same result: attention over features, not tokens.

Without context layers, each block's keys and values are affine in a pull's few features.
Folding those maps into the query and the output leaves one small cache for all blocks.
"""

import numpy as np
import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from baselines.protocol import Problem
from data_gen.history import History
from dpt.agents.contexts import Episode, Reading
from dpt.model import tensors
from dpt.model.blocks import Attended, Block, KeysValues, KeyValueCache
from dpt.model.network import DecisionPretrainedTransformer, Memory


def caches_features(model: DecisionPretrainedTransformer, problem: Problem) -> bool:
    settings = model.settings
    plain = not (model.is_tally or settings.context_layers or settings.positions)
    return (
        plain
        and problem.spaces.is_bandit
        and not (settings.distinct or model.config.reads_features)
        and model.encoding.transition.in_features < settings.width
    )


class BanditContext:
    def __init__(
        self, model: DecisionPretrainedTransformer, problem: Problem, tasks: int
    ) -> None:
        self.model, self.tasks, embedding = model, tasks, model.encoding.transition
        # A last feature of 1 carries the biases.
        affine = torch.cat([embedding.weight, embedding.bias[:, None]], dim=-1).detach()
        self.pulls = KeyValueCache(problem.steps)
        # The products are twice as fast with the pulls last.
        self.held: Float[Tensor, "task feature pull"] = affine.new_zeros(
            tasks, affine.shape[1], 0
        )
        self.memory = Memory(
            [], [_FeatureCache(self, block, affine) for block in model.query_blocks]
        )

    @torch.inference_mode()
    def add(self, episode: Episode) -> None:
        history: History = episode[0]
        pulls = tensors.transitions(history, history.action.shape[1], self.model.device)
        features = pad(self.model.encoding.features(pulls), (0, 1), value=1)
        self.held = self.pulls.extend(features.mT[..., None])[..., 0]

    def read(self) -> Reading:
        return self.memory, np.full((self.tasks, 1), self.pulls.length)


class _FeatureCache(KeyValueCache):
    def __init__(
        self,
        context: BanditContext,
        block: torch.nn.Module,
        affine: Float[Tensor, "width feature"],
    ) -> None:
        assert isinstance(block, Block)
        self.context, maps = context, block.key_value.weight.detach() @ affine
        maps[:, -1] += block.key_value.bias.detach()
        self.to_key, self.to_value = rearrange(
            maps, "(kv h c) f -> kv h c f", kv=2, h=block.heads
        )

    def attend(self, queries: Attended, new: KeysValues, mask: Tensor | None) -> Attended:
        """The one query sees every pull, and itself."""
        query, (key, value) = queries[:, :, 0] * queries.shape[-1] ** -0.5, new[:, :, :, 0]
        held, folded = self.context.held, (query.transpose(0, 1) @ self.to_key).transpose(0, 1)
        scores = folded.contiguous() @ held, (query * key).sum(dim=-1, keepdim=True)
        weights = torch.cat(scores, dim=-1).softmax(dim=-1)
        read = ((weights[..., :-1] @ held.mT).transpose(0, 1) @ self.to_value.mT).transpose(
            0, 1
        )
        return torch.addcmul(read, weights[..., -1:], value)[:, :, None]
