"""The DPT paper's image task."""

from typing import ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import PositiveInt

from baselines.options import options
from baselines.protocol import Problem, Situation, Spaces
from data_gen.tasks.base import Family, Outcome, Tasks
from data_gen.tasks.box_world import CORNERS, FRAME, START, TURN, Pose, box_world

# Rendering is slow, so a batch scatters among this many poses, whose frames are kept.
SCATTERED_POSES = 10_000


@options
class FourBoxes(Family):
    """Walk to the one of four boxes that pays, seeing 25×25 images. Needs Miniworld."""

    stationary: ClassVar[bool] = True
    has_gaps: ClassVar[bool] = False
    has_labels: ClassVar[bool] = True

    horizon: PositiveInt = 50

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces(FRAME, 3, self.horizon, "image")
        return Problem(spaces, self.horizon * (episodes or 40), None, binary_rewards=True)

    def check_installed(self) -> None:
        box_world()

    def sample(self, count: int, rng: np.random.Generator) -> Tasks:
        return _BoxTasks(np.resize(rng.permutation(len(CORNERS)), count))


class _BoxTasks(Tasks):
    def __init__(self, boxes: Int[np.ndarray, " task"]) -> None:
        self.boxes = boxes
        self.world = box_world()
        self.pool: list[Pose] = []

    def __len__(self) -> int:
        return len(self.boxes)

    def reset(self, rng: np.random.Generator) -> None:
        self.poses = [START] * len(self)

    def scatter(self, rng: np.random.Generator) -> None:
        fresh = min(len(self), SCATTERED_POSES - len(self.pool))
        poses = [self.world.random_pose(rng) for _ in range(fresh)]
        self.pool += poses
        reused = rng.integers(len(self.pool), size=len(self) - fresh)
        self.poses = poses + [self.pool[index] for index in reused]

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        self.poses_before = self.poses
        return Situation(np.stack([self.world.frame(p) for p in self.poses]), step, active)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        moved = list(map(self.world.move, self.poses, action.tolist()))
        self.poses = [pose for pose, _ in moved]
        reward = [near[box] for (_, near), box in zip(moved, self.boxes, strict=True)]
        frames = np.stack([self.world.frame(pose) for pose in self.poses])
        return frames, np.array(reward, float), np.zeros(len(self), bool)

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        return np.full((len(self), 3), np.nan)

    def optimal_at(self, situation: Situation) -> Bool[np.ndarray, "task action"]:
        """The paper's expert: turn until within 15° of the box, then advance."""
        x, z, heading = np.array(self.poses_before).T
        box_x, box_z = CORNERS[self.boxes].T
        # Miniworld's heading runs from +x toward −z, and turning left raises it.
        bearing = np.degrees(np.arctan2(z - box_z, box_x - x))
        left = np.round((bearing - heading + 180) % 360 - 180, 6)
        return np.stack([left > TURN, left < -TURN, abs(left) <= TURN], axis=-1)
