"""The units in which a network reads rewards and time, and in which it answers."""

import numpy as np
from jaxtyping import Float

from baselines.protocol import Problem
from dpt.config.networks import Network

# Turns predicted rewards into logits, as in Mukherjee et al. (2024).
REWARD_TEMPERATURE = 0.05


def normalised(
    rewards: Float[np.ndarray, "*any"], problem: Problem, reward_scale: float | None
) -> Float[np.ndarray, "*any"]:
    return rewards / reward_scale if reward_scale else problem.normalise(rewards)


def episodes_left(problem: Problem, steps_taken: np.ndarray | int) -> np.ndarray:
    """Past the end of the run, every episode is taken for the last."""
    return np.maximum((problem.steps - steps_taken) / problem.spaces.period, 1.0)


def logit_unit(settings: Network) -> float:
    return REWARD_TEMPERATURE if settings.predicts == "reward" else 1


def extended(planned: int, taken: int) -> int:
    """A run that outlasts its plan is expected to go on for as long again."""
    return planned << (taken // planned).bit_length()
