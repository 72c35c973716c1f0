"""The agent of the user's method, with its faults blamed and its choices checked."""

from typing import Any

import numpy as np
import torch
from torch import nn

from baselines.errors import InputError
from baselines.protocol import Agent, AgentFactory, Problem
from data_gen.io.own_code import blaming
from data_gen.own.agent import checked


def checked_agent(
    path: str,
    build: AgentFactory,
    network: nn.Module,
    problem: Problem,
    tasks: int,
    rng: np.random.Generator,
) -> Agent:
    """`build` is the user's. Its agents act with `network`, without gradients or dropout."""
    if not callable(build):
        raise InputError(
            f"{path}.agent must return a function of (problem, tasks, rng) that makes the "
            "agent, such as functools.partial(MyAgent, model)"
        )
    network.eval()
    with blaming(path), torch.no_grad():
        theirs = build(problem, tasks, rng)
    agent: Any = checked(theirs, path, tasks, problem.spaces.actions)
    agent.prior = "learned"
    for name in ("act", "observe", "action_probabilities", "report_beliefs"):
        if hasattr(agent, name):
            setattr(agent, name, torch.no_grad()(getattr(agent, name)))
    return agent
