"""The simulated tests that the A/B explorer trains on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from baselines.batched.beliefs import PerArm, PerTask
from baselines.batched.rules import FINEST
from dpt.evaluation.batched import Experience

# The share of steps whose arms, or whose batches, are not like the recipe's.
UNUSUAL = 0.12
# The share of steps whose runs are as short as a replay of real outcomes, if there is one.
AS_REPLAYED = 0.4


class Tests(NamedTuple):
    """The tests of one step, which have one number of arms and of batches."""

    # Rates, or means in units of the noise.
    means: PerArm
    pulls: PerTask
    batches: int


# Draws tests that have about so many arms in all.
Draw = Callable[[int, np.random.Generator], Tests]


def draw_like(experience: Experience, size: int, rng: np.random.Generator) -> Tests:
    """Draw tests with the arms and the traffic of one earlier test."""
    earlier = experience.earlier
    like = rng.integers(len(earlier.arms))
    arms = earlier.arms[like]
    pulls = experience.recipe.eval.episodes or earlier.traffic[like]
    if experience.has_outcomes and rng.random() < AS_REPLAYED:
        pulls = min(pulls, earlier.smallest[like])
    batches = int(experience.batching.count(np.array(pulls, float)))
    # It will also be asked about other tests than these.
    if rng.random() < UNUSUAL:
        batches = round(FINEST ** rng.random())
    if rng.random() < UNUSUAL:
        arms = round(2 * 25 ** rng.random())
    elif not experience.is_past:
        # A family's means are exact, so they need no model.
        group = earlier.group(rng.integers(len(earlier.arms), size=size // arms + 1))
        noise = 1 if group.noise is None else group.noise
        return Tests(group.means / noise, pulls, batches)
    return Tests(experience.prior.sample(arms, size // arms + 1, rng), pulls, batches)
