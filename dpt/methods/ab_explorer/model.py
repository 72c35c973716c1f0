"""The A/B explorer's weights as a torch model, for training and for `AutoModel`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from torch import Tensor, nn
from transformers import PretrainedConfig

from baselines.batched.beliefs import Belief
from data_gen.seeding import stream
from dpt.methods.ab_explorer.network import initial_weights, shares_of
from dpt.model.folder import WEIGHTS, read_record
from dpt.networks.pretrained import StoredModel


class ABExplorerConfig(PretrainedConfig):
    """`spaces` and `prior` are the fields of `Spaces`, and of the `Prior` for its beliefs."""

    model_type = "decision_pretrained_ab_explorer"
    has_no_defaults_at_init = True

    def __init__(
        self,
        width: int,
        layers: int,
        spaces: dict[str, Any],
        prior: dict[str, Any],
        **more: Any,
    ) -> None:
        self.width = width
        self.layers = layers
        self.spaces = spaces
        self.prior = prior
        self.exchangeable_actions = True
        super().__init__(**more)


class ABExplorerModel(StoredModel):
    config: ABExplorerConfig
    config_class = ABExplorerConfig
    main_input_name = "belief"

    def __init__(self, config: ABExplorerConfig, seed: int = 0) -> None:
        super().__init__(config)
        weights = initial_weights(config.width, config.layers, stream(seed, "weights"))
        for name in sorted(weights):
            self.register_parameter(name, nn.Parameter(torch.tensor(weights[name])))
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        """They were drawn from the seed."""

    def matrices(self) -> list[nn.Parameter]:
        return [w for name, w in self.named_parameters() if name.startswith(("own", "pooled"))]

    def forward(self, belief: Belief, trials: Tensor, size: Tensor, left: Tensor) -> Tensor:
        """Return each arm's share of a batch of `size` pulls, out of the `left` that remain."""
        return shares_of(dict(self.named_parameters()), belief, trials, size, left, torch)

    @classmethod
    def load(cls, folder: Path, trust: Collection[str]) -> Self:
        """From the record, since a folder from release 0.6.0 has no `config.json`."""
        model = cls(ABExplorerConfig.from_dict(read_record(folder).config))
        model.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
        return model
