"""DREAM (Liu et al. 2021): one policy explores, and another exploits what it found."""

from typing import Any, NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from transformers import PretrainedConfig

from baselines.protocol import Spaces
from dpt.networks.inputs import one_hot
from dpt.networks.pretrained import StoredModel

Latents = Float[Tensor, "task latent"]
Inputs = Float[Tensor, "task step input"]
State = tuple[Tensor, Tensor] | None


class DreamConfig(PretrainedConfig):
    model_type = "dream_meta_learner"
    has_no_defaults_at_init = True

    def __init__(
        self, spaces: dict[str, Any], width: int, latent: int, identities: int, **kwargs: Any
    ) -> None:
        self.spaces = spaces
        self.width = width
        self.latent = latent
        self.identities = identities
        super().__init__(**kwargs)


def input_size(spaces: Spaces) -> int:
    return spaces.observation_shape[0] + spaces.actions + 1


class Episodes(NamedTuple):
    """Each has one more observation than steps."""

    # An observation, the action before it as a one-hot vector, and the time.
    inputs: Float[Tensor, "task step+1 feature"]
    action: Int[Tensor, "task step"]
    reward: Float[Tensor, "task step"]
    active: Bool[Tensor, "task step"]

    @property
    def tokens(self) -> int:
        return self.action.numel()

    @classmethod
    def blank(cls, tasks: int, spaces: Spaces, device: torch.device | None = None) -> Self:
        size = input_size(spaces)
        shape = (tasks, spaces.period)
        inputs = torch.zeros(tasks, spaces.period + 1, size, device=device)
        inputs[..., -1] = torch.linspace(0, 2, spaces.period + 1)
        return cls(
            inputs,
            action=torch.zeros(shape, dtype=torch.int64, device=device),
            reward=torch.zeros(shape, dtype=torch.float32, device=device),
            active=torch.zeros(shape, dtype=torch.bool, device=device),
        )


class Network(nn.Module):
    """Three hidden layers. With `memory`, an LSTM feeds the last."""

    def __init__(self, inputs: int, width: int, outputs: int, memory: bool) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.head = nn.Linear(width, outputs)
        self.blocks = nn.ModuleList([nn.Linear(width, width) for _ in range(2)])
        self.memory_blocks = nn.LSTM(width, width, batch_first=True) if memory else None

    def forward(
        self, inputs: Inputs, z: Latents | None = None, state: State = None
    ) -> tuple[Float[Tensor, "task step output"], State]:
        if z is not None:
            inputs = torch.cat([inputs, z[:, None].expand(-1, inputs.shape[1], -1)], dim=-1)
        x = self.blocks[0](self.embed(inputs).relu_()).relu_()
        if self.memory_blocks:
            past, state = self.memory_blocks(x, state)
            x = x + past
        return self.head(self.blocks[1](x).relu_()), state


class Dream(StoredModel):
    config: DreamConfig
    config_class = DreamConfig

    def __init__(self, config: DreamConfig) -> None:
        super().__init__(config)
        spaces = Spaces.from_json(config.spaces)
        width = config.width
        latent = config.latent
        inputs = input_size(spaces)
        # The paper's f, which only training may use, and its g.
        self.encoder = nn.Embedding(config.identities, latent)
        self.decoder = Network(inputs, width, latent, memory=True)
        self.explorer = Network(inputs, width, spaces.actions, memory=True)
        # Given z the task is Markov, so unlike the paper's this one needs no memory.
        self.exploiter = Network(inputs + latent, width, spaces.actions, memory=False)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Embedding):
            # Tasks start alike, and only what the exploiter needs sets them apart.
            nn.init.zeros_(module.weight)
        elif isinstance(module, nn.Linear):
            nn.init.kaiming_normal_(module.weight)
            nn.init.zeros_(module.bias)
        elif isinstance(module, nn.LSTM):
            module.reset_parameters()

    def matrices(self) -> list[nn.Parameter]:
        """Return the hidden layers' weights, for Muon."""
        parts = self.decoder, self.explorer, self.exploiter
        layers = [
            layer for part in parts for layer in (part.blocks, part.memory_blocks) if layer
        ]
        return [weight for layer in layers for weight in layer.parameters() if weight.ndim == 2]

    def encode(self, identity: Int[Tensor, " task"]) -> Latents:
        # The factor lets f move as fast as the networks that read it.
        return 10 * self.encoder(identity)

    def decode(self, explored: Episodes) -> tuple[Float[Tensor, "task step+1 latent"], Latents]:
        """Return g of every prefix, and of each whole episode."""
        guesses, _ = self.decoder(explored.inputs)
        ends = one_hot(explored.active.sum(dim=-1), guesses.shape[1])
        return guesses, (ends[:, None] @ guesses)[:, 0]
