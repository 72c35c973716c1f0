"""Where an MDP's runs can go, and its gaps if they never reset, whatever its chains are."""

import numpy as np
from jaxtyping import Bool, Float

from baselines import planning
from baselines.errors import InputError
from baselines.planning import MDPs

# After 2⁴⁰ steps, a chain has reached its limit.
SQUARINGS = 40
# Gains that differ by less than this share of a task's span of rewards are equal.
SAME_GAIN = 1e-6
# A gap below this share of the span is only rounding.
NO_GAP = 1e-9


def reachable(
    transitions: Float[np.ndarray, "task state action next_state"],
    starts: Bool[np.ndarray, "task state"],
    horizon: int | None,
) -> Bool[np.ndarray, "task state"]:
    """Mark the states in which some policy may have to choose."""
    leads = (transitions > 0).any(axis=2)
    reached = starts
    for _ in range((horizon or starts.shape[1]) - 1):
        before = reached
        reached = reached | (leads & reached[..., None]).any(axis=1)
        if (before == reached).all():
            break
    return reached


def average_reward_gaps(
    mdps: MDPs, starts: Bool[np.ndarray, "task state"]
) -> Float[np.ndarray, "task 1 state action"]:
    """The optimal policy may have several recurrent classes, if their gains are equal.

    With its limiting matrix P*, the gain is g = P*·r, and the bias is (I − P + P*)⁻¹(r − g)
    (Puterman 1994, Section 8.2).
    """
    transitions, rewards = mdps
    tasks, states, _ = rewards.shape
    # With a discount so near one, an offset in the rewards would use up the planner's digits.
    span = np.ptp(rewards, axis=(1, 2), keepdims=True)
    rewards = (rewards - rewards.min(axis=(1, 2), keepdims=True)) / np.where(span, span, 1)
    q = planning.discounted(MDPs(transitions, rewards), planning.BLACKWELL_DISCOUNT)
    followed = (np.arange(tasks)[:, None], np.arange(states), q.argmax(axis=-1))
    moves = transitions[followed]
    paid = rewards[followed][..., None]

    # Staying put half the time keeps the limit, and removes any period.
    limit = (np.eye(states) + moves) / 2
    for _ in range(SQUARINGS):
        limit = limit @ limit
        limit /= limit.sum(axis=-1, keepdims=True)
    gain = limit @ paid
    met = np.where(reachable(transitions, starts, None), gain[..., 0], np.nan)
    has_trap = np.nanmax(met, axis=1) - np.nanmin(met, axis=1) > SAME_GAIN
    if has_trap.any():
        task = has_trap.argmax()
        raise InputError(
            "without resets, a task has no regret if a run can be trapped: in one, the best "
            f"average reward from state {np.nanargmin(met[task])} is below that from state "
            f"{np.nanargmax(met[task])}; give it a way back, or a finite horizon"
        )
    bias = np.linalg.solve(np.eye(states) - moves + limit, paid - gain)[..., 0]
    q = rewards + np.einsum("tsan,tn->tsa", transitions, bias)
    gaps = q.max(axis=-1, keepdims=True) - q
    return (np.where(gaps > NO_GAP, gaps, 0) * span)[:, None]
