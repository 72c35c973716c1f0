"""The sizes and lengths of `mixed_mdp` that the generalist meets, and what it is told."""

import numpy as np
from jaxtyping import Float

from baselines.protocol import Problem
from data_gen.tasks.mixed_mdp import MixedMDP, MixedTasks
from data_gen.tasks.mixed_moves import log_uniform


def draw_shape(rng: np.random.Generator) -> tuple[MixedMDP, Problem]:
    if rng.random() < 0.08:
        family = MixedMDP(states=1, actions=round(log_uniform(rng, 2, 50)), horizon=1)
        return family, family.problem(round(log_uniform(rng, 50, 1000)))
    states = round(
        log_uniform(rng, 3, 70) if rng.random() < 0.95 else log_uniform(rng, 70, 300)
    )
    actions = int(rng.choice([2, 3, 4, 5, 6, 12], p=[0.3, 0.15, 0.3, 0.12, 0.09, 0.04]))
    kind = rng.choice(4, p=[0.38, 0.27, 0.32, 0.03])
    length = round(log_uniform(rng, 1.5 * states**0.5 + 2, min(8 * states, 100)))
    horizon = [None, length, length, 1][kind]
    family = MixedMDP(states=states, actions=actions, horizon=horizon, ends_early=kind == 2)
    steps = min(states * actions * log_uniform(rng, 3, 150) * (1 + (kind == 2)), 2500)
    return family, family.problem(max(round(steps / (horizon or 1)), 3))


def draw_bounds(tasks: MixedTasks, rng: np.random.Generator) -> Float[np.ndarray, "task 2"]:
    """What the agent is told of the rewards: their true bounds, looser ones, or none."""
    bounds = tasks.world.bounds
    (kind, *slack) = rng.random((3, len(tasks), 1))
    loose = bounds + np.ptp(bounds, axis=1, keepdims=True) * np.hstack(slack) * [-1, 2] * (
        bounds != 0
    )
    return np.where(kind < 0.55, bounds, np.where(kind < 0.75, loose, [-np.inf, np.inf]))
