"""The DPT paper's Dark Rooms, and Laskin et al.'s Dark Key-to-Door."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from jaxtyping import Int
from pydantic import PositiveInt

from baselines.options import options
from baselines.priors.rooms import MOVES, ORDERS, RoomPrior, room
from baselines.protocol import Problem, Spaces
from data_gen.tasks.base import Family, Split
from data_gen.tasks.rooms import RoomTasks

ROOM = room(10)
# The test goals of the authors' code.
HELD_OUT_GOALS = ROOM.cells(
    *[(2, 5), (3, 7), (8, 1), (4, 6), (3, 9), (6, 5), (5, 8), (1, 2), (8, 8), (7, 0)],
    *[(8, 7), (3, 6), (2, 1), (8, 3), (0, 9), (9, 6), (6, 7), (6, 4), (4, 7), (4, 4)],
)
# The stitching case's two expert runs.
RUN_STARTS = ROOM.cells((0, 5), (5, 0))
RUN_GOALS = ROOM.cells((9, 5), (5, 9))

Variants = Int[np.ndarray, " variant"]


class RoomFamily(Family):
    """A list of rooms, shared out among training, validation and test."""

    stationary: ClassVar[bool] = True
    deterministic: ClassVar[bool] = True
    prior: ClassVar[RoomPrior] = RoomPrior(10)
    usual_episodes: ClassVar[int] = 40

    horizon: int

    @abstractmethod
    def variants(self) -> dict[Split, Variants]: ...

    @abstractmethod
    def build(self, chosen: Int[np.ndarray, " task"]) -> RoomTasks: ...

    def problem(self, episodes: int | None = None) -> Problem:
        size = self.prior.size
        spaces = Spaces((size**2,), len(MOVES), self.horizon, grid=(size, size))
        steps = self.horizon * (episodes or self.usual_episodes)
        return Problem(spaces, steps, self.prior, binary_rewards=True)

    def sample(self, count: int, rng: np.random.Generator) -> RoomTasks:
        return self.sample_split("train", count, rng)

    def sample_split(self, split: Split, count: int, rng: np.random.Generator) -> RoomTasks:
        variants = self.variants()[split]
        # Spread evenly, as in the paper.
        chosen = np.resize(rng.permutation(variants), count)
        tasks = self.build(chosen)
        # A split of one room is the task itself, and no sample of others.
        tasks.cluster = chosen if len(variants) > 1 else None
        return tasks


@options
class DarkRoom(RoomFamily):
    """Find a hidden goal in a 10×10 room and stay there. Test goals are never trained on."""

    horizon: PositiveInt = 100

    def variants(self) -> dict[Split, Variants]:
        rest = _shuffled(np.setdiff1d(np.arange(100), HELD_OUT_GOALS))
        return {"test": HELD_OUT_GOALS, "validation": rest[:10], "train": rest[10:]}

    def build(self, chosen: Int[np.ndarray, " task"]) -> RoomTasks:
        zeros = np.zeros_like(chosen)
        return RoomTasks(ROOM, self.horizon, chosen[:, None], ORDERS[zeros], start=zeros)


@options
class DarkRoomPermuted(RoomFamily):
    """Cross the room with shuffled actions. Test shuffles are never trained on."""

    prior: ClassVar[RoomPrior] = RoomPrior(10, known_target=99, permuted=True)

    horizon: PositiveInt = 100

    def variants(self) -> dict[Split, Variants]:
        orders = _shuffled(np.arange(len(ORDERS)))
        return {"test": orders[:20], "validation": orders[20:30], "train": orders[30:]}

    def build(self, chosen: Int[np.ndarray, " task"]) -> RoomTasks:
        goals = np.full((len(chosen), 1), 99)
        return RoomTasks(ROOM, self.horizon, goals, ORDERS[chosen], np.zeros_like(chosen))


@options
class DarkRoomStitching(RoomFamily):
    """Train on two runs that cross; the test starts on one and ends on the other."""

    horizon: PositiveInt = 100

    def variants(self) -> dict[Split, Variants]:
        # The validation task joins the runs the other way round.
        return {"test": np.array([2]), "validation": np.array([3]), "train": np.arange(2)}

    def build(self, chosen: Int[np.ndarray, " task"]) -> RoomTasks:
        start = RUN_STARTS[[0, 1, 0, 1]][chosen]
        goal = RUN_GOALS[[0, 1, 1, 0]][chosen]
        # Labels everywhere would spell out the test task, which shares a goal.
        detour = ROOM.distance[start] + ROOM.distance[goal] - ROOM.distance[start, goal, None]
        moves = ORDERS[np.zeros_like(chosen)]
        return RoomTasks(ROOM, self.horizon, goal[:, None], moves, start, detour == 0)


@options
class KeyToDoor(RoomFamily):
    """Find a hidden key, then a hidden door. Nothing but the reward shows the key is held."""

    deterministic: ClassVar[bool] = False
    markov: ClassVar[bool] = False
    prior: ClassVar[RoomPrior] = RoomPrior(9, targets=2)
    usual_episodes: ClassVar[int] = 20

    horizon: PositiveInt = 50

    def variants(self) -> dict[Split, Variants]:
        pairs = _shuffled(np.arange(81**2))
        return {"test": pairs[:1000], "validation": pairs[1000:1500], "train": pairs[1500:]}

    def build(self, chosen: Int[np.ndarray, " task"]) -> RoomTasks:
        targets = np.stack(np.divmod(chosen, 81), axis=-1)
        moves = ORDERS[np.zeros_like(chosen)]
        return RoomTasks(room(9), self.horizon, targets, moves, start=None)


def _shuffled(variants: Variants) -> Variants:
    # The legacy generator never changes, so neither do the splits.
    return np.random.RandomState(0).permutation(variants)
