"""The three published RiverSwims. Action 0 swims left, and action 1 right."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from baselines.errors import InputError
from baselines.options import options
from baselines.priors.river import river_mdps
from data_gen.tasks.instance import FixedInstance
from data_gen.tasks.tabular import TabularTasks


@options
class RiverSwim(FixedInstance):
    """One published RiverSwim: Osband's, Strehl and Littman's, or CS234's."""

    version: Literal["osband", "strehl", "cs234"] = "osband"
    # As published, Osband's resets every 20 steps and the others never do.
    horizon: PositiveInt | Literal["published"] | None = "published"
    # CS234's weak, medium or strong current.
    current: Annotated[int, Field(ge=1, le=3)] = 1

    def __post_init__(self) -> None:
        if self.current != 1 and self.version != "cs234":
            raise InputError("only version cs234 has a choice of current")

    def published_steps(self) -> int:
        return 5_000 if self.version == "strehl" else 10_000

    def instance(self) -> TabularTasks:
        drift = 0.09 * self.current
        first_advance, advance, slip, last_slip, left_reward, right_reward = {
            "osband": (0.6, 0.35, 0.05, 0.4, 0.005, 1.0),
            "strehl": (0.3, 0.3, 0.1, 0.7, 5.0, 3000.0),
            "cs234": (0.4, 0.4 - drift, drift, 0.4, 0.005, 1.0),
        }[self.version]
        mdps = river_mdps(
            advance=np.array([[first_advance, *[advance] * 4, 0]]),
            slip=np.array([[0, *[slip] * 4, last_slip]]),
            upstream_reward=np.array([[0, 0, 0, 0, 0, right_reward]]),
            downstream_reward=np.array([[left_reward, 0, 0, 0, 0, 0]]),
            upstream_action=np.ones((1, 6), int),
        )
        published = 20 if self.version == "osband" else None
        horizon = published if self.horizon == "published" else self.horizon
        if self.version != "strehl":
            return TabularTasks(mdps, horizon, noise=0.0)
        # The last state pays 10,000 on staying and nothing on slipping.
        payout = np.ones((6, 2, 6))
        payout[5, 1] = np.eye(6)[5] * 10_000 / right_reward
        return TabularTasks(mdps, horizon, 0.0, start_states=(1, 2), payout=payout)
