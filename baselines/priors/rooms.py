"""Square rooms with hidden targets. Cell (x, y) has the index x·size + y."""

from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np
from jaxtyping import Bool, Int

from baselines.priors.base import Prior

# +x, −x, +y, −y, stay.
MOVES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)])
# Every way to assign the moves to the actions. The first leaves them in order.
ORDERS = np.array(list(permutations(range(len(MOVES)))))


class Room:
    """The geometry that tasks and agents share. Walls block a move."""

    def __init__(self, size: int) -> None:
        self.size = size
        xy = np.stack(np.divmod(np.arange(size**2), size), axis=-1)
        moved = np.clip(xy[:, None] + MOVES, 0, size - 1)
        self.successor: Int[np.ndarray, "cell move"] = moved @ [size, 1]
        self.distance: Int[np.ndarray, "target cell"] = abs(xy[:, None] - xy).sum(axis=-1)
        after = self.distance[:, self.successor]
        self.toward: Bool[np.ndarray, "target cell move"] = after == after.min(-1)[..., None]

    def cells(self, *points: tuple[int, int]) -> Int[np.ndarray, " point"]:
        return np.array(points) @ [self.size, 1]


room = cache(Room)


@dataclass(frozen=True)
class RoomPrior(Prior):
    """Targets and action labels are uniform and independent, where they are not known."""

    size: int
    # One target pays at every visit. Several pay once each per episode, in order.
    targets: int = 1
    known_target: int | None = None
    permuted: bool = False

    def __str__(self) -> str:
        return "any order of the actions" if self.permuted else "targets in any cell"

    def rules_out(self, other: Prior | None) -> bool:
        return other != self

    def exact_posterior(self) -> str | None:
        # Not in a Dark Room, where it would tell the model about the held-out goals.
        return "rooms" if self.targets > 1 else None
