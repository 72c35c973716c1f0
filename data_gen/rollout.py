"""The one loop in which agents meet tasks."""

from collections.abc import Callable, Sequence

import numpy as np

from baselines.protocol import Agent, Problem, Situation, Transition
from data_gen.tasks.base import Environment

# Called with the number of earlier steps and the transition, before the agent learns it.
Recorder = Callable[[int, Transition], object]


def rollout(
    tasks: Environment,
    agent: Agent,
    problem: Problem,
    rng: np.random.Generator,
    recorders: Sequence[Recorder],
) -> None:
    """Run for `problem.steps` steps, streaming each to the recorders.

    Episodes run in step: a task that terminates early is inactive until the next reset.
    """
    length = problem.spaces.horizon or problem.steps
    for start in range(0, problem.steps, length):
        observation = tasks.reset(rng)
        active = np.ones(len(observation), bool)
        for step in range(length):
            situation = Situation(observation, step, active)
            action = agent.act(situation)
            observation, reward, terminated = tasks.step(action, rng)
            active = active & ~terminated
            truncated = active & (step == length - 1)
            transition = Transition(
                situation, action, reward, observation, terminated, truncated
            )
            for record in recorders:
                record(start + step, transition)
            agent.observe(transition)
