"""Creating the networks that output the next action."""

import copy
from dataclasses import asdict
from typing import Any

import torch

from baselines.protocol import Problem
from data_gen.tasks.base import Family
from dpt.config.agents import options_of
from dpt.config.networks import Network, SequenceNetwork
from dpt.networks.backbones import check_backbone
from dpt.networks.config import DecisionPretrainedConfig
from dpt.networks.sequence import SequenceConfig, SequenceModel
from dpt.networks.transformer import DecisionPretrainedTransformer
from dpt.runtime.devices import seeded

Predictor = DecisionPretrainedTransformer | SequenceModel


def new_model(network: Network, family: Family, problem: Problem, seed: int) -> Predictor:
    config: dict[str, Any] = {
        "spaces": asdict(problem.spaces),
        "architecture": options_of(network),
        "exchangeable_actions": family.exchangeable_actions,
        "stationary": family.stationary,
        "reads_features": bool(problem.spaces.action_features) and not problem.hidden_features,
    }
    with seeded(seed):
        if not isinstance(network, SequenceNetwork):
            return DecisionPretrainedTransformer(DecisionPretrainedConfig(**config))
        model = SequenceModel(SequenceConfig(problem.steps, **config), [network.backbone])
        check_backbone(network, problem.steps)
        return model


def with_settings(model: Predictor, settings: Network) -> Predictor:
    """Return a copy with more inputs. Their weights start at zero, so it acts the same."""
    config: Any = copy.deepcopy(model.config)
    config.architecture = options_of(settings)
    extended: Predictor
    with torch.random.fork_rng(devices=[]):
        if isinstance(model, SequenceModel):
            extended = SequenceModel(config, [model.settings.backbone])
        else:
            extended = DecisionPretrainedTransformer(config)
    extended.load_state_dict(extended.state_dict() | model.state_dict())
    return extended
