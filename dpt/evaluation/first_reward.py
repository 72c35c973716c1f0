"""When a run first found the reward, as opposed to noise or a small lure."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from baselines.planning import Tables
from dpt.evaluation.recording import Recording, Trajectory

# Rewards within this share of their range are equal.
ROUNDING = 1e-9
# Without tables, a reward counts if it lies in this top share of the rewards' range.
TOP_SHARE = 0.1


class FirstReward(NamedTuple):
    # Counted from one, or None if the run never found it.
    step: int | None
    # What counts as finding it in this task, in words.
    rule: str


def first_reward(recording: Recording) -> FirstReward:
    found, rule = _finds(recording)
    return FirstReward(int(found.argmax()) + 1 if found.any() else None, rule)


def _finds(recording: Recording) -> tuple[Bool[np.ndarray, " step"], str]:
    """Mark the steps that found the reward, by the first rule that suits the task."""
    problem = recording.problem
    steps = recording.ticks.without_idle()
    margin = ROUNDING * problem.reward_span

    if problem.spaces.horizon == 1 and not np.isnan(steps.gap).any():
        is_best = steps.gap <= margin
        if problem.binary_rewards:
            return is_best & (steps.reward > 0), "a pull of a best arm that pays 1"
        return is_best, "a pull of a best arm"

    if problem.ends_early and problem.max_reward <= 0 and steps.reward.max() <= 0:
        # Every step costs, so the reward is to stop. Falling into a trap costs more than that.
        is_cheap = steps.reward >= np.median(steps.reward) - TOP_SHARE * problem.reward_span
        return steps.terminated & is_cheap, "a step that ends the episode without a penalty"

    if recording.truth is not None and not problem.drifts:
        means = recording.truth.rewards[0]
        within_reach = means[_reachable(recording.truth, steps)]
        highest = within_reach.max()
        is_best = means[steps.state, steps.action] >= highest - margin
        # The best action may pay only now and then, as beside FrozenLake's goal.
        was_paid = steps.reward > min(np.median(within_reach) + margin, highest - margin)
        rule = f"a step that has the task's highest mean reward, {highest:.4g}, and is paid"
        return is_best & was_paid, rule

    least = problem.max_reward - TOP_SHARE * problem.reward_span
    return steps.reward >= least, f"a step that pays at least {least:.4g}"


def _reachable(truth: Tables, steps: Trajectory) -> Bool[np.ndarray, " state"]:
    """Mark the states to which some path leads from those that the run visited."""
    leads_to = (truth.transitions[0] > 0).any(axis=1)
    reached = np.isin(np.arange(len(leads_to)), steps.state)
    newest = reached.copy()
    while newest.any():
        newest = leads_to[newest].any(axis=0) & ~reached
        reached |= newest
    return reached
