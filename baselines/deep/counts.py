"""Counting observations, exactly or by their SimHash codes (Tang et al. 2017)."""

import math
from typing import Protocol

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from baselines.compiling import njit
from baselines.deep.replay import Observations
from baselines.protocol import Problem

Codes = Int[np.ndarray, "task batch"]


class Novelty(Protocol):
    def update(
        self, seen: Shaped[np.ndarray, " task *observation"], active: Bool[np.ndarray, " task"]
    ) -> None: ...

    def __call__(self, seen: Observations) -> Float[np.ndarray, "task batch"]:
        """Return about 1/√count, and count nothing."""


class Counts:
    """A hash table for each task, with room for every observation that its run can meet."""

    def __init__(self, problem: Problem, tasks: int, rng: np.random.Generator) -> None:
        spaces = problem.spaces
        finite = spaces.observation_kind == "index"
        room = 2 * (spaces.states if finite else problem.steps) + 1
        self.keys = np.zeros((tasks, room), np.int64)
        self.counts = np.zeros((tasks, room), np.int64)
        # Two different observations get one code with a chance of about 2⁻³² at most.
        size = 1 if finite else math.prod(spaces.observation_shape)
        self.mixer = rng.integers(2**63, size=size) | 1

    def code(self, seen: Observations) -> Codes:
        words = seen.view(np.int32) if seen.dtype == np.float32 else seen
        return words.reshape(*seen.shape[:2], -1) @ self.mixer

    def update(
        self, seen: Shaped[np.ndarray, " task *observation"], active: Bool[np.ndarray, " task"]
    ) -> None:
        codes = self.code(seen[:, None])
        rows = np.flatnonzero(active)
        place = rows, _places(self.keys, self.counts, codes)[rows, 0]
        self.keys[place] = codes[rows, 0]
        self.counts[place] += 1

    def count(self, seen: Observations) -> Int[np.ndarray, "task batch"]:
        places = _places(self.keys, self.counts, self.code(seen))
        return np.take_along_axis(self.counts, places, axis=-1)

    def __call__(self, seen: Observations) -> Float[np.ndarray, "task batch"]:
        return np.maximum(self.count(seen), 1) ** -0.5


class SimHash(Counts):
    """The code is the signs of a fixed Gaussian projection, so near observations share it."""

    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, bits: int
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.kind = problem.spaces.observation_kind
        size = problem.spaces.observation_shape
        self.planes = rng.standard_normal((tasks, math.prod(size), bits), np.float32)
        # Without offsets, every plane would pass through the origin, and s would be 2s.
        self.offsets = rng.standard_normal((tasks, 1, bits), np.float32)
        self.mixer = rng.integers(2**63, size=bits) | 1

    def bits(self, seen: Observations) -> Bool[np.ndarray, "task batch bit"]:
        if self.kind == "index":
            return np.take_along_axis(self.planes, seen[..., None], axis=1) > 0
        x = seen.reshape(*seen.shape[:2], -1)
        x = x.astype(np.float32) / 127.5 - 1 if self.kind == "image" else x
        return x @ self.planes + self.offsets > 0

    def code(self, seen: Observations) -> Codes:
        return self.bits(seen) @ self.mixer


@njit()
def _places(
    keys: Int[np.ndarray, "task place"], counts: Int[np.ndarray, "task place"], codes: Codes
) -> Int[np.ndarray, "task batch"]:
    """Find where each code is kept, or else the free place that it would take."""
    places = np.empty_like(codes)
    room = keys.shape[1]
    for task in range(len(codes)):
        for item, code in enumerate(codes[task]):
            place = code % room
            for _ in range(room):
                if counts[task, place] == 0 or keys[task, place] == code:
                    break
                place = (place + 1) % room
            else:
                raise IndexError("the run is longer than the agent was told")
            places[task, item] = place
    return places
