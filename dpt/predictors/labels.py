"""What a network should predict for each query, and the loss that goes with it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from dpt.predictors.histories import Histories, shares
from dpt.training.losses import Loss, cross_entropy, squared_error

Targets = Float[np.ndarray, "batch episode step action"]


def stored_labels(histories: Histories) -> Targets:
    """The dataset's: a*, its posterior, a learner's choice, or the user's own."""
    examples = histories.examples
    if histories.continues:
        for column in (examples.step_targets, examples.step_posterior):
            if column is not None:
                return histories.at_queries(column)
        if examples.optimal_arms is not None and examples.posterior is None:
            return shares(histories.at_queries(examples.optimal_arms))
    return histories.optimal(histories.episodes.state)


def collectors_actions(histories: Histories) -> Targets:
    """Algorithm Distillation (Laskin et al. 2022)."""
    return np.eye(histories.problem.spaces.actions)[histories.episodes.action]


def rewards(histories: Histories) -> Targets:
    """Reward prediction (Mukherjee et al. 2024). An arm that was not pulled has NaN."""
    return np.where(collectors_actions(histories), histories.episodes.reward[..., None], np.nan)


class Label(NamedTuple):
    targets: Callable[[Histories], Targets]
    loss: Loss


# By `model.predicts`.
LABELS = {
    None: Label(stored_labels, cross_entropy),
    "collector": Label(collectors_actions, cross_entropy),
    "reward": Label(rewards, squared_error),
}
