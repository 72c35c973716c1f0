"""What the model is asked to predict, and after how much experience."""

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.priors.base import BanditPrior
from baselines.protocol import Problem
from data_gen.history import History
from data_gen.tasks.tabular import TabularTasks


def optimal_actions(tasks: TabularTasks) -> Bool[np.ndarray, "task step state action"]:
    """Mark a* at every step and state. Tied actions are all marked."""
    return tasks.gaps <= 1e-12 * np.abs(tasks.mdps.rewards).max()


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


def posterior_labels(
    history: History, lengths: Int[np.ndarray, "task context"], problem: Problem
) -> Float[np.ndarray, "task context arm"]:
    """Return P(a* | prefix), which has the optimum of a* labels without their noise.

    It is exact because no collector can see the task, and histories stay in order.
    """
    assert isinstance(problem.prior, BanditPrior)
    tallies = (history.tally(length, problem.spaces) for length in lengths.T)
    labels = [problem.prior.best_arm(tally) for tally in tallies]
    return np.stack(labels, axis=1, dtype=np.float32)
