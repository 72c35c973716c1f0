"""The user's network, as a checkpoint holds it."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, Self

from torch import Tensor, nn
from transformers import PretrainedConfig

from baselines.errors import InputError
from baselines.protocol import Problem, Spaces
from data_gen.io.own_code import blaming
from dpt.methods.own.settings import OwnNetwork
from dpt.networks.pretrained import StoredModel, stored_weights
from dpt.runtime.devices import seeded

# The parts of a problem that are plain numbers.
STORED = {field.name for field in fields(Problem)} - {"spaces", "prior", "sample"}


class OwnConfig(PretrainedConfig):
    model_type = "decision_pretrained_own"
    has_no_defaults_at_init = True

    def __init__(
        self,
        path: str,
        options: dict[str, Any],
        spaces: dict[str, Any],
        problem: dict[str, Any],
        **kwargs: Any,
    ) -> None:
        self.path = path
        self.options = options
        self.spaces = spaces
        self.problem = problem
        self.reads_features = bool(spaces["action_features"]) and not problem["hidden_features"]
        super().__init__(**kwargs)

    @classmethod
    def of(cls, settings: OwnNetwork, problem: Problem) -> Self:
        numbers = {name: getattr(problem, name) for name in sorted(STORED)}
        return cls(settings.path, settings.options, asdict(problem.spaces), numbers)


class OwnModel(StoredModel):
    config: OwnConfig
    config_class = OwnConfig

    def __init__(self, config: OwnConfig, network: nn.Module) -> None:
        super().__init__(config)
        self.network = network

    def matrices(self) -> list[nn.Parameter]:
        network: Any = self.network
        with blaming(self.config.path):
            return list(network.matrices()) if hasattr(network, "matrices") else []

    @classmethod
    def load(cls, folder: Path, trust: Collection[str]) -> Self:
        config = OwnConfig.from_pretrained(folder)
        OwnNetwork(config.path, config.options).require_trust(trust)
        return cls.rebuilt(config, stored_weights(folder), f"checkpoint {folder}")

    @classmethod
    def rebuilt(cls, config: OwnConfig, weights: Mapping[str, Tensor], owner: str) -> Self:
        """Ask the user's method for its network, and give that the weights of `owner`."""
        method = OwnNetwork(config.path, config.options).instance()
        problem = Problem(Spaces.from_json(config.spaces), prior=None, **config.problem)
        with blaming(config.path), seeded(0):
            network = method.network(problem)
        if not isinstance(network, nn.Module):
            raise InputError(f"{config.path}.network must return a torch.nn.Module")
        return cls(config, network).with_weights(weights, owner)
