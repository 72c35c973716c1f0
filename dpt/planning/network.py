"""What the networks that predict a task share: their output, configuration and layer."""

from dataclasses import asdict
from typing import Any, ClassVar, NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import gelu

from dpt.methods.protocol import Training
from dpt.networks.blocks import Block, KeyValueCache
from dpt.networks.config import DecisionPretrainedConfig
from dpt.planning.settings import ExplorerNetwork

# With more pairs than this, a token attends to each state's mean token instead.
MOST_KEYS = 128
# No prior outweighs more observations than this, so that evidence wins in the end.
MOST_PRIOR_WEIGHT = 200.0
# The least variance that it predicts, as a share of that of all mean rewards.
LEAST_VARIANCE = 1e-4
Pairs = Float[Tensor, "batch state action width"]
ByPair = Float[Tensor, "batch state action"]


class Prediction(NamedTuple):
    """Each pair's prior, given the whole tally. Its fields are those of `Beliefs`."""

    reward: ByPair
    reward_weight: ByPair
    move_weight: ByPair
    noise: ByPair
    # The last outcome is that the state is terminal.
    moves: Float[Tensor, "batch state action next_state+1"]


def prior_weight(inverse: ByPair) -> ByPair:
    """Return 1 / (inverse + 1 / MOST_PRIOR_WEIGHT): the observations that a prior is worth."""
    return 1 / (inverse + 1 / MOST_PRIOR_WEIGHT)


class ExplorerConfig(DecisionPretrainedConfig):
    model_type = "decision_pretrained_explorer"
    network_type: ClassVar[type[ExplorerNetwork]] = ExplorerNetwork

    def __init__(
        self,
        trained_steps: int,
        exemplars: int = 0,
        bonus: float = 1.0,
        identities: bool = True,
        **kwargs: Any,
    ) -> None:
        self.trained_steps = trained_steps
        self.exemplars = exemplars
        # The bonus weight c. Unless the user sets it, it is tuned on validation tasks.
        self.bonus = bonus
        # Whether a token is told which pair it is. That lets the network learn a finite pool
        # of tasks by heart, so on such a pool, validation tasks decide.
        self.identities = identities
        super().__init__(**kwargs)

    @classmethod
    def of(cls, network: ExplorerNetwork, training: Training, exemplars: int = 0) -> Self:
        return cls(
            training.problem.steps,
            exemplars,
            spaces=asdict(training.problem.spaces),
            architecture=network.stored(),
            exchangeable_actions=training.family.exchangeable_actions,
        )

    @property
    def settings(self) -> ExplorerNetwork:
        # Checkpoints of 0.6.0 also name their kind here.
        return self.network_type(**{k: v for k, v in self.architecture.items() if k != "kind"})


class Layer(nn.Module):
    """A token hears from its state and from where it leads, and then attends to all."""

    def __init__(self, width: int, heads: int, has_moves: bool) -> None:
        super().__init__()
        self.block = Block(width, heads)
        if has_moves:
            self.neighbours = nn.Linear(2 * width, 2 * width)

    def forward(
        self,
        pairs: Pairs,
        moves: Float[Tensor, "batch pair next_state"] | None,
        arrivals: Float[Tensor, "batch state pair"] | None,
    ) -> Pairs:
        _, states, actions, _ = pairs.shape
        tokens = pairs.flatten(1, 2)
        if moves is not None and arrivals is not None:
            active = gelu(pairs)
            known = torch.cat([active.mean(dim=2), arrivals @ active.flatten(1, 2)], dim=-1)
            own, onward = self.neighbours(known).chunk(2, dim=-1)
            tokens = (pairs + own[:, :, None]).flatten(1, 2) + moves @ onward
        tokens_per_key = actions if states * actions > MOST_KEYS and states > 1 else 1
        return self.block(tokens, KeyValueCache(), None, tokens_per_key).view_as(pairs)
