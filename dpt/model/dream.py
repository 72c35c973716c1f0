"""DREAM (Liu et al. 2021): one policy explores, and another exploits what it found."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PretrainedConfig, PreTrainedModel

from baselines.choice import argmax
from baselines.protocol import Problem, Situation, Spaces, Transition
from dpt.model.inputs import one_hot

Latents = Float[Tensor, "task latent"]
Inputs = Float[Tensor, "task step input"]
State = tuple[Tensor, Tensor] | None


class DreamConfig(PretrainedConfig):
    model_type = "dream_meta_learner"
    has_no_defaults_at_init = True

    def __init__(
        self, spaces: dict[str, Any], width: int, latent: int, identities: int, **kwargs: Any
    ) -> None:
        self.spaces, self.width, self.latent, self.identities = (
            spaces,
            width,
            latent,
            identities,
        )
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

    @classmethod
    def blank(cls, tasks: int, spaces: Spaces, device: torch.device | None = None) -> Self:
        size, shape = input_size(spaces), (tasks, spaces.period)
        kinds = torch.int64, torch.float32, torch.bool
        inputs = torch.zeros(tasks, spaces.period + 1, size, device=device)
        inputs[..., -1] = torch.linspace(0, 2, spaces.period + 1)
        return cls(inputs, *(torch.zeros(shape, dtype=kind, device=device) for kind in kinds))


class Network(nn.Module):
    """Three hidden layers. With `memory`, an LSTM feeds the last."""

    def __init__(self, inputs: int, width: int, outputs: int, memory: bool) -> None:
        super().__init__()
        self.embed, self.head = nn.Linear(inputs, width), nn.Linear(width, outputs)
        # Muon trains the matrices of what is named so.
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


class Dream(PreTrainedModel):
    config: DreamConfig
    config_class = DreamConfig

    def __init__(self, config: DreamConfig) -> None:
        super().__init__(config)
        spaces, width, latent = Spaces.from_json(config.spaces), config.width, config.latent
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

    def encode(self, identity: Int[Tensor, " task"]) -> Latents:
        # The factor lets f move as fast as the networks that read it.
        return 10 * self.encoder(identity)

    def decode(self, explored: Episodes) -> tuple[Float[Tensor, "task step+1 latent"], Latents]:
        """Return g of every prefix, and of each whole episode."""
        guesses, _ = self.decoder(explored.inputs)
        ends = one_hot(explored.active.sum(dim=-1), guesses.shape[1])
        return guesses, (ends[:, None] @ guesses)[:, 0]


class DreamAgent:
    """Explores for one episode, and exploits in the rest.

    In training it dithers, and is told z for the first few tasks.
    """

    prior = "learned"
    updates = "every step"

    def __init__(
        self,
        model: Dream,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        epsilon: float | Float[np.ndarray, " task"] = 0.0,
        told: Latents | None = None,
    ) -> None:
        self.model, self.spaces, self.tasks, self.rng = model, problem.spaces, tasks, rng
        self.epsilon, self.told = epsilon, told
        # The exploration episode, and the latest one after it.
        self.episodes: list[Episodes] = []
        self.z: Latents | None = None
        self.state: State = None

    @torch.no_grad()
    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        if situation.step == 0:
            self._start_episode(situation)
        if not situation.active.any():
            return np.zeros(self.tasks, int)
        policy = self.model.explorer if self.z is None else self.model.exploiter
        inputs = self.episodes[-1].inputs[:, situation.step, None]
        q, self.state = policy(inputs, self.z, self.state)
        greedy = argmax(q[:, 0].double().cpu().numpy(), self.rng)
        random = self.rng.integers(self.spaces.actions, size=self.tasks)
        return np.where(self.rng.random(self.tasks) < self.epsilon, random, greedy)

    def observe(self, transition: Transition) -> None:
        step, active = transition.situation.step, transition.situation.active
        if not active.any():
            return
        inputs, *columns = self.episodes[-1]
        taken = transition.action[:, None] == np.arange(self.spaces.actions)
        inputs[:, step + 1, :-1] = torch.from_numpy(
            np.hstack([transition.next_observation, taken])
        )
        for column, values in zip(
            columns, (transition.action, transition.reward, active), strict=True
        ):
            column[:, step] = torch.from_numpy(values)

    def _start_episode(self, situation: Situation) -> None:
        if len(self.episodes) == 1:
            _, self.z = self.model.decode(self.episodes[0])
            if self.told is not None:
                self.z[: len(self.told)] = self.told
        episode = Episodes.blank(self.tasks, self.spaces, self.model.device)
        episode.inputs[:, 0, : self.spaces.observation_shape[0]] = torch.from_numpy(
            situation.observation
        )
        self.episodes[1:] = [episode]
        self.state = None


AutoConfig.register(DreamConfig.model_type, DreamConfig)
AutoModel.register(DreamConfig, Dream)
