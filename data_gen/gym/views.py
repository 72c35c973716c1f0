"""How agents are shown an environment's observations: by number, or as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
import numpy as np
import scipy
from gymnasium.spaces import Box, Dict, Discrete, Tuple, flatten, flatten_space
from jaxtyping import Float, Int, Shaped

from baselines.protocol import Spaces
from data_gen.gym.checked import parts_of


@dataclass(frozen=True)
class Cells:
    """Numbers the observations: a discrete one as it is, and others by the nearest centre."""

    space: gymnasium.Space
    centres: Float[np.ndarray, "cell feature"] | None = None
    scale: Float[np.ndarray, " feature"] | float = 1.0

    @classmethod
    def fit(cls, space: gymnasium.Space, seen: Sequence[Any], most: int) -> Self:
        points = _flattened(space, seen).astype(float)
        scale = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1)
        centres = np.unique(points / scale, axis=0)
        if len(centres) > most:
            first = np.random.default_rng(0).choice(centres, most, replace=False)
            centres = scipy.cluster.vq.kmeans(points / scale, first)[0]
        return cls(space, centres, scale)

    def __len__(self) -> int:
        space: Any = self.space
        return int(space.n) if self.centres is None else len(self.centres)

    def spaces(self, actions: int, horizon: int) -> Spaces:
        return Spaces((len(self) + 1,), actions, horizon)

    def ended(self, tasks: int) -> Int[np.ndarray, " task"]:
        """One more state than the cells stands for an episode that has ended."""
        return np.full(tasks, len(self))

    def show(self, observations: Sequence[Any]) -> Int[np.ndarray, " observation"]:
        space: Any = self.space
        if self.centres is None:
            return np.array(observations) - space.start
        points = _flattened(space, observations).astype(float)
        return scipy.cluster.vq.vq(points / self.scale, self.centres)[0]


class Arrays:
    """An image stays as it is. Anything else is a vector, whose bounded entries span ±1."""

    def __init__(self, space: gymnasium.Space) -> None:
        flat: Any = flatten_space(space)
        self.space = space
        self.is_image = isinstance(space, Box) and (space.dtype, len(space.shape)) == ("u1", 3)
        self.shape = space.shape if self.is_image else flat.shape
        low = flat.low.astype(float)
        high = flat.high.astype(float)
        # Some environments write the largest float for no bound.
        bounded = (low < high) & (np.maximum(-low, high) < 1e30)
        low = np.where(bounded, low, -1)
        high = np.where(bounded, high, 1)
        self.middle = (high + low) / 2
        self.reach = (high - low) / 2

    def spaces(self, actions: int, horizon: int) -> Spaces:
        assert self.shape
        return Spaces(self.shape, actions, horizon, "image" if self.is_image else "vector")

    def ended(self, tasks: int) -> Shaped[np.ndarray, " task *shape"]:
        assert self.shape
        return np.zeros((tasks, *self.shape), np.uint8 if self.is_image else np.float32)

    def show(self, observations: Sequence[Any]) -> Shaped[np.ndarray, " observation *shape"]:
        if self.is_image:
            return np.asarray(observations)
        points = _flattened(self.space, observations)
        return ((points - self.middle) / self.reach).astype(np.float32)


View = Cells | Arrays


def _flattened(
    space: gymnasium.Space, seen: Sequence[Any]
) -> Shaped[np.ndarray, "row feature"]:
    """Gymnasium's `flatten`, which is slow on one observation at a time."""
    if isinstance(space, Box):
        return np.asarray(seen, space.dtype).reshape(len(seen), -1)
    if isinstance(space, Discrete):
        return np.equal.outer(seen, space.start + np.arange(space.n)).astype(space.dtype)
    if isinstance(space, Dict | Tuple):
        parts = parts_of(space).items()
        return np.hstack([_flattened(part, [x[name] for x in seen]) for name, part in parts])
    return np.array([flatten(space, observation) for observation in seen])


def choose_view(space: gymnasium.Space, seen: Sequence[Any], cells: int | None) -> View:
    if isinstance(space, Discrete):
        return Cells(space)
    return Cells.fit(space, seen, cells) if cells else Arrays(space)
