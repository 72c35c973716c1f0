"""The bus grids of Liu et al. (2021). Cell (x, y) has the index 9x + y."""

from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.priors.base import Prior
from baselines.priors.rooms import room

# The length of the grid's side.
SIZE = 9
# Left, up, right, down, wait, ride, end, pick up and drop.
ACTIONS = 9
# The action that takes the bus.
RIDE = 5
# The action that gives up the episode.
END = 6
GRID = room(SIZE)
START, MAP = GRID.cells((4, 4), (7, 3))
GOALS = GRID.cells((0, 0), (0, 8), (8, 0), (8, 8))
# The stops, and the places to which some order of them is linked, both ways.
USEFUL = GRID.cells((4, 5), (5, 4), (3, 4), (4, 3)), GRID.cells((0, 1), (0, 7), (8, 1), (8, 7))
DISTRACTING = (
    GRID.cells((5, 5), (3, 3), (3, 5), (5, 3)),
    GRID.cells((0, 4), (4, 0), (8, 4), (4, 8)),
)
ORDERS = np.array(list(permutations(range(4))))
# An observation is one-hot: x, y, being on a stop, the goal if shown, and the map if read.
STOP_AT = 2 * SIZE
GOAL_AT = STOP_AT + 1
MAP_AT = GOAL_AT + len(GOALS)

Observations = Float[np.ndarray, "task feature"]


class Town:
    """Every layout: number i has the useful order i mod 24, and the other order i // 24."""

    def __init__(self, distracting: bool) -> None:
        networks = 2 if distracting else 1
        layouts = np.arange(len(ORDERS) ** networks)
        cells = np.arange(SIZE**2)
        # Left, up, right and down. Waiting, picking up and dropping change nothing.
        walks = GRID.successor[:, [1, 2, 0, 3, *[4] * 5]]
        self.successor: Int[np.ndarray, "layout cell action"] = np.tile(
            walks, (len(layouts), 1, 1)
        )
        lines = [(USEFUL, layouts % len(ORDERS)), (DISTRACTING, layouts // len(ORDERS))]
        for (stops, places), order in lines[:networks]:
            linked = places[ORDERS[order]]
            self.successor[layouts[:, None], stops, RIDE] = linked
            self.successor[layouts[:, None], linked, RIDE] = stops
        self.is_stop: Bool[np.ndarray, " cell"] = self.successor[0, :, RIDE] != cells

        distance = np.tile(GRID.distance[GOALS].T, (len(layouts), 1, 1))
        for _ in range(2 * SIZE):
            onward = distance[layouts[:, None, None], self.successor[..., : RIDE + 1]]
            distance = np.minimum(distance, 1 + onward.min(axis=2))
        self.distance: Int[np.ndarray, "layout cell goal"] = distance

    def distance_after(
        self,
        layout: Int[np.ndarray, " task"],
        cell: Int[np.ndarray, " task"],
        goal: Int[np.ndarray, " task"],
    ) -> Int[np.ndarray, "task action"]:
        return self.distance[layout[:, None], self.successor[layout, cell], goal[:, None]]

    def toward(
        self,
        layout: Int[np.ndarray, " task"],
        cell: Int[np.ndarray, " task"],
        goal: Int[np.ndarray, " task"],
    ) -> Bool[np.ndarray, "task action"]:
        """Mark the shortest ways to the goal or, once there, the end of the episode."""
        after = self.distance_after(layout, cell, goal)
        shortest = after == after.min(axis=-1, keepdims=True)
        return np.where((cell == GOALS[goal])[:, None], np.arange(ACTIONS) == END, shortest)


town = cache(Town)


def cell_of(seen: Observations) -> Int[np.ndarray, " task"]:
    return seen[:, :SIZE].argmax(axis=-1) * SIZE + seen[:, SIZE:STOP_AT].argmax(axis=-1)


@dataclass(frozen=True)
class BusPrior(Prior):
    """Without distracting buses there is a map."""

    distracting: bool

    def __str__(self) -> str:
        return "any layout of the buses"
