"""Montezuma's Revenge, in the Arcade Learning Environment (Bellemare et al. 2013)."""

from importlib.util import find_spec
from typing import Annotated, Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from jaxtyping import Int
from pydantic import Field, PositiveInt

from baselines.errors import InputError
from baselines.options import options
from baselines.protocol import Problem
from data_gen.gym.checked import Checked
from data_gen.gym.live import LiveTasks
from data_gen.gym.views import Arrays
from data_gen.tasks.base import Family, Outcome

SCREEN = Arrays(Box(0, 255, (84, 84, 1), np.uint8))
ACTIONS = 18
# Where the game's memory keeps the number of the present room.
ROOM_BYTE = 3


class GameTasks(LiveTasks):
    def reset(self, rng: np.random.Generator) -> None:
        super().reset(rng)
        self.rooms: list[set[int]] = [{_room(env)} for env in self.envs]

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        outcome = super().step(action, rng)
        for task in self.live:
            self.rooms[task].add(_room(self.envs[task]))
        return outcome


@options
class Montezuma(Family):
    """The Atari game, in grey 84×84 frames with four to a step."""

    has_gaps: ClassVar[bool] = False
    stationary: ClassVar[bool] = True
    baselines_only: ClassVar[str] = "it is one task, which `dpt learn` trains an agent on"

    # Five minutes of play, as in Bellemare et al. (2016).
    horizon: PositiveInt = 4500
    # The chance that a frame repeats the last action (Machado et al. 2018).
    sticky: Annotated[float, Field(ge=0, le=1)] = 0.25

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = SCREEN.spaces(ACTIONS, self.horizon)
        steps = self.horizon * (episodes or 5)
        return Problem(spaces, steps, None, ends_early=True)

    def sample(self, count: int, rng: np.random.Generator) -> GameTasks:
        return GameTasks([self._game() for _ in range(count)], SCREEN)

    def check_installed(self) -> None:
        if not (find_spec("ale_py") and find_spec("cv2")):
            raise InputError(
                "montezuma needs ale-py; in the clone, run `pip install '.[atari]'`"
            )

    def _game(self) -> Checked:
        import ale_py

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        game = gymnasium.make(
            "ALE/MontezumaRevenge-v5",
            frameskip=1,
            repeat_action_probability=self.sticky,
            obs_type="grayscale",
            disable_env_checker=True,
        )
        game = gymnasium.wrappers.AtariPreprocessing(game, noop_max=0, grayscale_newaxis=True)
        return Checked(game, "montezuma")


def _room(env: Any) -> int:
    return int(env.unwrapped.ale.getRAM()[ROOM_BYTE])
