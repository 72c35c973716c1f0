"""From a network that outputs the next action to its agent."""

from functools import partial
from typing import Any

from baselines.protocol import AgentFactory
from dpt.networks.sequence import SequenceModel
from dpt.predictors.models import Predictor
from dpt.predictors.sequence_agent import SequenceAgent
from dpt.predictors.transformer_agent import ModelAgent


def player(model: Predictor, temperature: float = 1.0, **playing: Any) -> AgentFactory:
    """`playing` holds the other options of `ModelAgent`, which alone has any."""
    if isinstance(model, SequenceModel):
        return partial(SequenceAgent, model, temperature=temperature)
    return partial(ModelAgent, model, temperature=temperature, **playing)
