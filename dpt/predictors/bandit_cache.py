"""A bandit's context as one small cache of its pulls' features, which all blocks read."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from baselines.protocol import Problem
from data_gen.history import History
from dpt.networks import tensors
from dpt.networks.blocks import KeyValueCache
from dpt.networks.folding import Folded, FoldedCache
from dpt.networks.transformer import DecisionPretrainedTransformer, Memory
from dpt.predictors.contexts import Episode, Reading


def caches_features(model: DecisionPretrainedTransformer, problem: Problem) -> bool:
    is_plain = not (model.settings.distinct or model.config.reads_features)
    return problem.spaces.is_bandit and is_plain and model.folds


class BanditContext:
    @torch.no_grad()
    def __init__(
        self, model: DecisionPretrainedTransformer, problem: Problem, tasks: int
    ) -> None:
        self.model = model
        self.tasks = tasks
        embedding = model.encoding.transition
        self.pulls = KeyValueCache(problem.steps)
        # The products are twice as fast with the pulls last.
        self.held: Float[Tensor, "task feature pull"] = embedding.weight.new_zeros(
            tasks, embedding.in_features + 1, 0
        )
        caches = [FoldedCache(block, embedding, self._attend) for block in model.query_blocks]
        self.memory = Memory([], [*caches])

    @torch.inference_mode()
    def add(self, episode: Episode) -> None:
        history: History = episode[0]
        pulls = tensors.transitions(history, history.action.shape[1], self.model.device)
        features = pad(self.model.encoding.features(pulls), (0, 1), value=1)
        self.held = self.pulls.extend(features.mT[..., None])[..., 0]

    def read(self) -> Reading:
        return self.memory, np.full((self.tasks, 1), self.pulls.length)

    def _attend(self, queries: Folded) -> Folded:
        """The one query sees every pull, and itself."""
        pull_scores = queries[:, 0, :, :-1].contiguous() @ self.held
        own_score = queries[:, 0, :, -1:]
        weights = torch.cat([pull_scores, own_score], dim=-1).softmax(dim=-1)
        attended = weights[..., :-1] @ self.held.mT
        return torch.cat([attended, weights[..., -1:]], dim=-1)[:, None]
