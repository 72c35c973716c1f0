"""Where to look for an option's best value."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from baselines.errors import InputError
from baselines.options import options

Map = Callable[[float], float]


@options
class Range:
    """Tuning starts between `low` and `high`, and goes on past an end where the best lies."""

    low: float
    high: float
    # "logit" suits probabilities and discounts.
    scale: Literal["log", "logit", "linear"] = "log"
    whole: bool = False
    # A ceiling, for an option whose cost grows with its value.
    most: float | None = None
    # For an option that is itself a reward: all the numbers above are in these units.
    origin: float = 0.0
    unit: float = 1.0
    # A collector is not tuned. It shares its tasks among these values, or keeps the default.
    mix: tuple[float | None, ...] = ()

    def __post_init__(self) -> None:
        domains = {"log": (0, np.inf), "logit": (0, 1), "linear": (-np.inf, np.inf)}
        floor, ceiling = domains[self.scale]
        if not floor < self.low < self.high < ceiling:
            raise InputError(
                f"on a {self.scale} scale, a range needs {floor:g} < low < high < {ceiling:g}"
            )

    @property
    def width(self) -> float:
        """The distance from `low` to `high`. On a log scale, one is a factor of e."""
        forward, _ = self._maps()
        return float(forward(self.high) - forward(self.low))

    def at(self, distance: float) -> float:
        """Return the value so far above `low`, to three digits."""
        forward, back = self._maps()
        value = min(back(forward(self.low) + distance), self.most or np.inf)
        if self.whole:
            return round(value)
        if self.scale == "logit" and value > 0.5:
            return round(1 - float(f"{1 - value:.3g}"), 15)
        return self._placed(float(f"{value:.3g}"))

    def mixed(self) -> tuple[float | None, ...]:
        return tuple(value if value is None else self._placed(value) for value in self.mix)

    def _placed(self, value: float) -> float:
        return float(f"{self.origin + self.unit * value:.15g}")

    def _maps(self) -> tuple[Map, Map]:
        step = (self.high - self.low) / 4
        maps: dict[str, tuple[Map, Map]] = {
            "log": (np.log, np.exp),
            "logit": (logit, expit),
            "linear": (lambda value: value / step, lambda distance: distance * step),
        }
        return maps[self.scale]


# For each option, a range or the values to choose from.
Ranges = dict[str, Range | tuple[float | str | None, ...]]

# For planning without resets.
DISCOUNTS = Range(low=0.8, high=0.99, scale="logit", most=0.9999)
# The Dirichlet prior's weight per successor.
CONCENTRATIONS = Range(low=0.04, high=1.0)
