"""The simulation lemma (Kearns and Singh 2002): a close model gives close values."""

import numpy as np
from jaxtyping import Float, Int

from baselines.planning import MDPs


def policy_values(
    mdps: MDPs, policy: Int[np.ndarray, "task state"], discount: float
) -> Float[np.ndarray, "task state"]:
    """Return V = (I − γP)⁻¹·r for a deterministic policy."""
    tasks, states = policy.shape
    followed = np.arange(tasks)[:, None], np.arange(states), policy
    system = np.eye(states) - discount * mdps.transitions[followed]
    return np.linalg.solve(system, mdps.rewards[followed][..., None])[..., 0]


def value_error_bound(
    first: MDPs, second: MDPs, discount: float, max_reward: float
) -> Float[np.ndarray, " task"]:
    """Bound the difference of any one policy's values in two MDPs, at every state.

    It is (α + γ·β·Vmax)/(1 − γ), where rewards lie in [0, Rmax] and differ by at most α,
    rows differ by at most β in L1, and Vmax = Rmax/(1 − γ). A policy that is optimal in
    one MDP loses at most twice this in the other.
    """
    alpha = np.abs(first.rewards - second.rewards).max(axis=(1, 2))
    beta = np.abs(first.transitions - second.transitions).sum(axis=-1).max(axis=(1, 2))
    return (alpha + discount * beta * max_reward / (1 - discount)) / (1 - discount)
