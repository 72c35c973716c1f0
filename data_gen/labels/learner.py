"""What the model is asked to predict, and after how much experience."""

from typing import Literal

import numpy as np
from jaxtyping import Bool, Int

from baselines.protocol import Agent, Problem, Situation
from data_gen.history import History

Labels = Literal["optimal", "posterior", "learner"]


def draw_context_lengths(
    tasks: int, count: int, problem: Problem, rng: np.random.Generator
) -> Int[np.ndarray, "task context"]:
    """Draw prefixes of whole episodes, from none to all but the last, in steps.

    Half are log-uniform, because beliefs change fastest early on. Half are uniform,
    because most of a run is spent late.
    """
    period = problem.spaces.period
    episodes = problem.steps // period
    u = rng.random((tasks, count))
    log_uniform = rng.random((tasks, count)) < 0.5
    drawn = np.where(log_uniform, (episodes + 1) ** u - 1, episodes * u)
    return period * np.sort(drawn.astype(np.int32), axis=-1)


def final_policy(
    learner: Agent, problem: Problem, tasks: int, stationary: bool
) -> Bool[np.ndarray, "task step state action"]:
    """Ask a learner what it would now do in every state. No oracle is involved."""
    spaces, active = problem.spaces, np.ones(tasks, bool)
    chosen = [
        [learner.act(Situation(np.full(tasks, s), step, active)) for s in range(spaces.states)]
        for step in range(1 if stationary else spaces.period)
    ]
    return np.moveaxis(np.array(chosen), -1, 0)[..., None] == np.arange(spaces.actions)


def final_choices(
    learner: Agent, problem: Problem, history: History
) -> Bool[np.ndarray, "task step action"]:
    """The same, where states cannot be listed: in each one that its history met."""
    spaces, active = problem.spaces, np.ones(len(history.action), bool)
    chosen = [
        learner.act(Situation(history.state[:, time], time % problem.episode_steps, active))
        for time in range(problem.steps)
    ]
    return np.stack(chosen, axis=1)[..., None] == np.arange(spaces.actions)
