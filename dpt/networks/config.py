"""The model's `transformers` configuration."""

import json
from functools import cache
from typing import Any

import numpy as np
from jaxtyping import Float
from transformers import PretrainedConfig

from baselines.protocol import Problem, Spaces
from dpt.config.networks import Network, choose_network


class DecisionPretrainedConfig(PretrainedConfig):
    # "dpt" is taken by a vision model.
    model_type = "decision_pretrained_transformer"
    has_no_defaults_at_init = True

    def __init__(
        self,
        spaces: dict[str, Any],
        architecture: dict[str, Any],
        exchangeable_actions: bool = True,
        reward_scale: float | None = None,
        stationary: bool = False,
        reads_features: bool = False,
        **kwargs: Any,
    ) -> None:
        self.spaces = spaces
        self.architecture = architecture
        self.exchangeable_actions = exchangeable_actions
        # If set, it reads rewards in these fixed units, whatever their range.
        self.reward_scale = reward_scale
        self.stationary = stationary
        self.reads_features = reads_features
        super().__init__(**kwargs)

    def get_spaces(self) -> Spaces:
        return Spaces.from_json(self.spaces)

    @property
    def settings(self) -> Network:
        return _network(json.dumps(self.architecture))

    def normalise(
        self, rewards: Float[np.ndarray, "*any"], problem: Problem
    ) -> Float[np.ndarray, "*any"]:
        """Return rewards as the network reads them."""
        return rewards / self.reward_scale if self.reward_scale else problem.normalise(rewards)

    def query_steps(self, spaces: Spaces) -> int:
        """Return an episode's length, or one if neither the step nor ξ can matter."""
        settings = self.architecture
        lone = (
            self.stationary and settings.get("encoding") == "transitions" and not settings["xi"]
        )
        return 1 if lone else spaces.period


@cache
def _network(architecture: str) -> Network:
    """Every step of training asks, and checking the options is slow."""
    return choose_network({}, json.loads(architecture))
