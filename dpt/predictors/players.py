"""From a model of any kind to its agent."""

from functools import partial
from typing import Any

import numpy as np

from baselines.protocol import Agent, AgentFactory, Problem
from dpt.methods.dream.agent import DreamAgent
from dpt.methods.dream.network import Dream
from dpt.methods.explorer.network import Explorer
from dpt.methods.generalist.agent import GeneralistAgent
from dpt.methods.generalist.network import Generalist
from dpt.model.checkpoint import Model
from dpt.networks import bandit
from dpt.networks.sequence import SequenceModel
from dpt.networks.transformer import DecisionPretrainedTransformer
from dpt.planning.agent import ExplorerAgent
from dpt.predictors.bandit_agent import MOST_TASKS, BanditAgent
from dpt.predictors.sequence_agent import SequenceAgent
from dpt.predictors.transformer_agent import ModelAgent


def player(
    model: Model, temperature: float = 1.0, only_acts: bool = False, **playing: Any
) -> AgentFactory:
    """`playing` holds the other options of `ModelAgent`, which alone has any.

    Unless it `only_acts`, the agent keeps its network's answer, for a critic.
    """
    if isinstance(model, Dream):
        return partial(DreamAgent, model)
    if isinstance(model, Explorer):
        return partial(ExplorerAgent, model)
    if isinstance(model, Generalist):
        return partial(GeneralistAgent, model)
    if isinstance(model, SequenceModel):
        return partial(SequenceAgent, model, temperature=temperature)
    agent = _fastest_agent if only_acts else ModelAgent
    return partial(agent, model, temperature=temperature, **playing)


def _fastest_agent(
    model: DecisionPretrainedTransformer,
    problem: Problem,
    tasks: int,
    rng: np.random.Generator,
    temperature: float,
    **playing: Any,
) -> Agent:
    config, is_few = model.config, tasks <= MOST_TASKS and not playing.get("window")
    if is_few and bandit.serves(model.settings, config.reads_features, problem.spaces):
        stored = {name: x.cpu().numpy() for name, x in model.state_dict().items()}
        network = stored, model.settings, config.reward_scale
        return BanditAgent(*network, problem, tasks, rng, temperature)
    return ModelAgent(model, problem, tasks, rng, temperature, **playing)
