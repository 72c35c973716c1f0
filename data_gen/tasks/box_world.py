"""One Miniworld room with four boxes, which moves and renders any pose."""

import io
import sys
from contextlib import redirect_stdout
from functools import cache, lru_cache
from typing import Any

import numpy as np
from jaxtyping import UInt8

from baselines.errors import InputError

# x and z in metres, and the heading in degrees.
Pose = tuple[float, float, float]

# The room's side, in metres.
SIZE = 6.0
# One step forward, in metres.
STRIDE = 0.7
# One turn, in degrees.
TURN = 15.0
CORNERS = np.array([(0.5, 0.5), (0.5, 5.5), (5.5, 0.5), (5.5, 5.5)])
COLOURS = ("red", "green", "blue", "yellow")
START: Pose = (3.0, 3.0, 0.0)
# The view, under one row whose colour is the heading.
FRAME = (26, 25, 3)
# How many frames and moves are cached, since rendering is slow.
REMEMBERED = 50_000


class BoxWorld:
    def __init__(self) -> None:
        self.env = _open_room()
        self.frame = lru_cache(REMEMBERED)(self._frame)
        self.move = lru_cache(REMEMBERED)(self._move)

    def random_pose(self, rng: np.random.Generator) -> Pose:
        agent = self.env.agent
        while True:
            x, z = rng.uniform(0, SIZE, 2)
            if not self.env.intersect(agent, np.array([x, 0, z]), agent.radius):
                return x, z, rng.uniform(0, 360)

    def _frame(self, pose: Pose) -> UInt8[np.ndarray, "26 25 3"]:
        angle = self._place(pose).dir
        compass = 127.5 * (1 + np.array([np.cos(angle), np.sin(angle), 0]))
        row = np.broadcast_to(compass.astype(np.uint8), (1, *FRAME[1:]))
        return np.concatenate([row, self.env.render_obs()])

    def _move(self, pose: Pose, action: int) -> tuple[Pose, list[bool]]:
        """Turn left, turn right or advance. Also return which boxes are then near."""
        agent = self._place(pose)
        heading = pose[2]
        if action == 2:
            self.env.move_agent(STRIDE, 0)
        else:
            heading = (heading + (TURN, -TURN)[action]) % 360
        near = [self.env.near(box) for box in self.env.boxes]
        return (agent.pos[0], agent.pos[2], heading), near

    def _place(self, pose: Pose) -> Any:
        agent = self.env.agent
        agent.pos = np.array([pose[0], 0, pose[1]])
        agent.dir = np.radians(pose[2])
        return agent


@cache
def box_world() -> BoxWorld:
    try:
        # Miniworld prints its choice of anti-aliasing.
        with redirect_stdout(io.StringIO()):
            return BoxWorld()
    except ImportError as error:
        raise InputError(
            f"four_boxes needs Miniworld and OpenGL ({error}); in the clone, run "
            "`pip install '.[images]'`, and see docs/families.md"
        ) from None


def _open_room() -> Any:
    import pyglet

    # Only Linux has EGL, and it is where there may be no display.
    pyglet.options["headless"] = sys.platform == "linux"
    from miniworld.entity import Box
    from miniworld.miniworld import MiniWorldEnv
    from miniworld.params import DEFAULT_PARAMS

    class Room(MiniWorldEnv):
        def _gen_world(self) -> None:
            self.add_rect_room(min_x=0, max_x=SIZE, min_z=0, max_z=SIZE)
            self.boxes = [
                self.place_entity(Box(colour), pos=np.array([x, 0, z]), dir=0)
                for colour, (x, z) in zip(COLOURS, CORNERS, strict=True)
            ]
            self.place_agent()

    params = DEFAULT_PARAMS.no_random()
    params.set("forward_step", STRIDE)
    return Room(obs_width=25, obs_height=25, params=params)
