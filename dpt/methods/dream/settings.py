"""DREAM's settings."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from baselines.options import options
from baselines.protocol import Spaces
from data_gen.tasks.base import Family
from dpt.config.networks import Network
from dpt.config.settings import AtLeastTwo


@options
class DreamNetwork(Network):
    width: PositiveInt = 48

    def __str__(self) -> str:
        return "recurrent network (DREAM)"

    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        needs = "DREAM needs numbered tasks and an episode to explore in"
        return None if task.identities else f"{needs}; try distracting_bus or bus_map"


@options
class DreamSettings:
    # The size of z, and the weight of ‖f(μ)‖², which squeezes out what is irrelevant.
    latent: PositiveInt = 16
    bottleneck: NonNegativeFloat = 0.0003
    # What each step of exploration costs.
    step_cost: NonNegativeFloat = 0.01
    # A round plays so many trials, and then takes steps. The replay keeps so many rounds.
    tasks: AtLeastTwo = 256
    round_steps: PositiveInt = 16
    rounds_kept: PositiveInt = 16
    target_period: PositiveInt = 16
    # Each trial's ε is log-uniform, from this up to 1.
    epsilon: Annotated[float, Field(gt=0, le=1)] = 0.05
