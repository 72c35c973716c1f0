"""Our families as Gymnasium environments. Importing this registers `dpt/FAMILY-v0`."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from baselines.errors import InputError
from baselines.protocol import Spaces
from data_gen.gym.single import BatchOfOne, BusRide, PullStock, ResetEachStep, Single
from data_gen.gym.stock import PLACES, Stock, Turns
from data_gen.own.function import OwnFamily
from data_gen.tasks.base import Family, Split, Tasks
from data_gen.tasks.buses import BusTasks
from data_gen.tasks.chains import ConcurrentTasks
from data_gen.tasks.registry import FAMILIES


class FamilyEnv(gymnasium.Env):
    """One task, which stays until `reset` gets a seed or `options={"new_task": True}`.

    A bandit's episode is its whole run of pulls, and so is that of a task without resets.
    `family` is a built-in one, or the user's function.
    """

    def __init__(
        self,
        family: str,
        split: Split = "train",
        steps: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if render_mode is not None:
            raise InputError(f"render_mode must be None, not {render_mode!r}: nothing is drawn")
        if split not in get_args(Split):
            raise InputError(f"split must be train, validation or test, not {split!r}")
        if steps is not None and not (isinstance(steps, int | np.integer) and steps > 0):
            raise InputError(f"steps must be a whole number above zero, not {steps!r}")
        self.family: Family = (
            FAMILIES[family](**options)
            if family in FAMILIES
            else OwnFamily(family=family, **options)
        )
        self.family.check_installed()
        self.spaces = spaces = self.family.problem().spaces
        self.steps = spaces.period if spaces.period > 1 else self.family.problem(steps).steps
        self.split = split
        self.has_gaps = self.family.has_gaps
        self.drawn: Tasks | None = None

        parts = _parts(spaces)
        self.action_space = Discrete(spaces.actions)
        self.observation_space = Dict(parts) if len(parts) > 1 else parts["observation"]
        self.convert = _converter(parts["observation"])
        self.beside = [(name, _converter(parts[name])) for name in list(parts)[1:]]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if self.drawn is None or seed is not None or (options or {}).get("new_task"):
            self.drawn = self.family.sample_split(self.split, 1, self.np_random)
            self.single = _single(self.drawn, self.spaces, self.steps)
        self.time = 0
        return self._shown(self.single.reset(self.np_random)), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """`info["gap"]` is V* − Q*, whose sum is the regret."""
        # Asking the space takes longer than the step.
        is_plain = type(action) in (int, np.int64) and 0 <= action < self.spaces.actions
        if not (is_plain or self.action_space.contains(action)):
            raise ValueError(f"{action!r} is not in {self.action_space}")
        seen, reward, terminated, gap = self.single.step(self.time, int(action))
        if not (truncated := self.time + 1 == self.steps):
            self.time += 1
        info = {"gap": gap} if self.has_gaps else {}
        return self._shown(seen), reward, terminated, truncated, info

    def _shown(self, observation: Any) -> Any:
        if not self.beside:
            return self.convert(observation)
        ((name, convert),) = self.beside
        return {"observation": self.convert(observation), name: convert(self.single.beside)}


def _parts(spaces: Spaces) -> dict[str, gymnasium.Space]:
    largest = float(np.finfo(np.float32).max)
    seen: gymnasium.Space
    if spaces.observation_kind == "index":
        seen = Discrete(spaces.states)
    elif spaces.observation_kind == "image":
        seen = Box(0, 255, spaces.observation_shape, np.uint8)
    else:
        seen = Box(-largest, largest, spaces.observation_shape)
    if spaces.action_features:
        features = Box(-largest, largest, (spaces.actions, spaces.action_features))
        return {"observation": seen, "action_features": features}
    return {"observation": seen} | ({"actor": Discrete(spaces.actors)} if spaces.actors else {})


def _converter(space: gymnasium.Space) -> Callable[[Any], Any]:
    return np.int64 if isinstance(space, Discrete) else partial(np.array, dtype=space.dtype)


def _single(task: Tasks, spaces: Spaces, steps: int) -> Single:
    if hasattr(task, "pull_block"):
        return PullStock(task.pull_block, spaces, steps)
    if isinstance(task, ConcurrentTasks):
        return Turns(task, spaces)
    single: Single
    if type(task) in PLACES:
        single = Stock(task, spaces)
    else:
        single = BusRide(task) if isinstance(task, BusTasks) else BatchOfOne(task, steps)
    return ResetEachStep(single) if spaces.horizon == 1 and not spaces.is_bandit else single


for name in FAMILIES:
    gymnasium.register(f"dpt/{name}-v0", f"{__name__}:FamilyEnv", kwargs={"family": name})
gymnasium.register("dpt/own-v0", f"{__name__}:FamilyEnv")
