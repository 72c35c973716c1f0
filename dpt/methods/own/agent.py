"""The agent of the user's method, with its faults blamed and its choices checked."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float, Int

from baselines.errors import InputError
from baselines.protocol import (
    Agent,
    AgentFactory,
    Problem,
    Situation,
    StochasticAgent,
    Transition,
)
from data_gen.history import History
from data_gen.io.own_code import blaming
from data_gen.own.agent import checked


def checked_agent(
    path: str,
    build: AgentFactory,
    network: Any,
    problem: Problem,
    tasks: int,
    rng: np.random.Generator,
) -> Agent:
    """`build` is the user's, and its agents act with `network`."""
    if not callable(build):
        raise InputError(
            f"{path}.agent must return a function of (problem, tasks, rng) that makes the "
            "agent, such as functools.partial(MyAgent, model)"
        )
    network.eval()
    with blaming(path), torch.no_grad():
        agent = build(problem, tasks, rng)
    agent = checked(agent, path, tasks, problem.spaces.actions)
    wrapper = _LearnedPolicy if isinstance(agent, StochasticAgent) else _Learned
    return wrapper(agent, problem)


class _Learned:
    """It acts without gradients, and can start from a log."""

    prior = "learned"

    def __init__(self, agent: Any, problem: Problem) -> None:
        self.agent = agent
        self.problem = problem
        self.updates = agent.updates

    @torch.no_grad()
    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        return self.agent.act(situation)

    @torch.no_grad()
    def observe(self, transition: Transition) -> None:
        self.agent.observe(transition)

    def recall(self, history: History, terminated: Bool[np.ndarray, " step"]) -> None:
        """Observe one task's log, a step at a time."""
        horizon = self.problem.spaces.horizon
        active = np.ones(1, bool)
        step = 0
        for time, ends in enumerate(terminated):
            state, action, reward, next_state = (column[:, time] for column in history)
            situation = Situation(state, step, active)
            is_last = step + 1 == horizon
            flags = np.array([ends]), np.array([is_last and not ends])
            self.observe(Transition(situation, action, reward, next_state, *flags))
            step = 0 if ends or is_last else step + 1


class _LearnedPolicy(_Learned):
    @torch.no_grad()
    def action_probabilities(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        return self.agent.action_probabilities(situation)
