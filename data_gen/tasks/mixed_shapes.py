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
    kinds = ("no resets", "episodes", "early ends", "one step")
    kind = kinds[rng.choice(4, p=[0.38, 0.27, 0.32, 0.03])]
    length = round(log_uniform(rng, 1.5 * states**0.5 + 2, min(8 * states, 100)))
    horizon = {"no resets": None, "one step": 1}.get(kind, length)
    ends_early = kind == "early ends"
    family = MixedMDP(states=states, actions=actions, horizon=horizon, ends_early=ends_early)
    steps = states * actions * log_uniform(rng, 3, 150)
    if ends_early:
        # Many of its steps are idle.
        steps *= 2
    episodes = round(min(steps, 2500) / (horizon or 1))
    return family, family.problem(max(episodes, 3))


def draw_bounds(tasks: MixedTasks, rng: np.random.Generator) -> Float[np.ndarray, "task 2"]:
    """What the agent is told of the rewards: their true bounds, looser ones, or none."""
    bounds = tasks.world.bounds
    kind, below, above = rng.random((3, len(tasks), 1))
    slack = np.ptp(bounds, axis=1, keepdims=True) * np.hstack([-below, 2 * above])
    # A bound of zero stays where it is.
    loose = np.where(bounds == 0, bounds, bounds + slack)
    return np.select([kind < 0.55, kind < 0.75], [bounds, loose], [-np.inf, np.inf])
