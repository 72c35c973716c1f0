"""The A/B explorer's size, and the length of its training."""

import math
from typing import ClassVar, Literal

import numpy as np

from baselines.batched.rules import FINEST
from baselines.options import options
from baselines.protocol import Spaces
from data_gen.tasks.base import Family
from dpt.config.networks import Network
from dpt.config.settings import TrainSettings
from dpt.planning.settings import Layers, Width

# The default of `explorer.minutes`.
MINUTES = 2
# Over all of a step's runs.
ARMS_PER_STEP = 2400


@options
class ArmNetwork(Network):
    context: ClassVar[Literal["tally"]] = "tally"

    width: Width = 32
    layers: Layers = 2

    def __str__(self) -> str:
        return "network over arms, trained through a simulator of batches"

    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        """It fits whatever can be decided in batches."""
        return None


def schedule(minutes: float, batches: int) -> TrainSettings:
    """Seven minutes buy 100,000 simulated batches. No clock is read, so a seed has one result.

    A step pays for the batches of one run, and for two more: its first totals, and the update.
    """
    per_step = len(batch_shares(batches)) + 2
    steps = math.ceil(round(100_000 * minutes / (7 * per_step), 6))
    return TrainSettings(steps=steps, batch_size=ARMS_PER_STEP)


def batch_shares(batches: int) -> list[float]:
    """Return the batches of a training run, as shares of it.

    Later batches teach little, so they are joined, up to a sixth of what came before.
    """
    batches = min(max(batches, 2), FINEST)
    ends = [0]
    while ends[-1] < batches:
        joined = max(ends[-1] // 6, 1)
        ends.append(min(ends[-1] + joined, batches))
    return (np.diff(ends) / batches).tolist()
