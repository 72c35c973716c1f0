"""Our families as Gymnasium environments. Importing this registers `dpt/FAMILY-v0`."""

import copy
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from data_gen.gym.stock import Stock, can_stock
from data_gen.tasks.base import Family, Split, Tasks
from data_gen.tasks.own import OwnFamily
from data_gen.tasks.registry import FAMILIES

ACTIVE = np.ones(1, bool)
# The observation, the reward, whether the episode terminated, and the gap.
Step = tuple[Any, float, bool, float]


class FamilyEnv(gymnasium.Env):
    """One task, which stays until `reset` gets a seed or `options={"new_task": True}`.

    A bandit's episode is its whole run of pulls, and so is that of a task without resets.
    `family` is a built-in one, or the user's function.
    """

    def __init__(
        self, family: str, split: Split = "train", steps: int | None = None, **options: Any
    ) -> None:
        self.family: Family = (
            FAMILIES[family](**options)
            if family in FAMILIES
            else OwnFamily(family=family, **options)
        )
        self.family.check_installed()
        problem = self.family.problem()
        self.spaces = spaces = problem.spaces
        self.split, self.drifts = split, problem.drifts
        self.steps = spaces.period if spaces.period > 1 else steps or problem.steps
        self.has_gaps, self.counts_steps = self.family.has_gaps, (spaces.horizon or 1) > 1
        # Whether each pull meets a new context.
        self.redraws = spaces.horizon == 1 and not spaces.is_bandit
        self.drawn: Tasks | None = None

        largest = float(np.finfo(np.float32).max)
        parts: dict[str, gymnasium.Space] = {}
        if spaces.observation_kind == "index":
            parts["observation"] = Discrete(spaces.states)
        elif spaces.observation_kind == "image":
            parts["observation"] = Box(0, 255, spaces.observation_shape, np.uint8)
        else:
            parts["observation"] = Box(-largest, largest, spaces.observation_shape)
        if spaces.action_features:
            shape = spaces.actions, spaces.action_features
            parts["action_features"] = Box(-largest, largest, shape)
        if spaces.actors:
            parts["actor"] = Discrete(spaces.actors)
        self.parts, self.action_space = parts, Discrete(spaces.actions)
        self.observation_space = Dict(parts) if len(parts) > 1 else parts["observation"]
        kind = np.dtype(parts["observation"].dtype)
        is_index = spaces.observation_kind == "index"
        self.convert = kind.type if is_index else partial(np.array, dtype=kind)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        rng, self.time = self.np_random, 0
        if self.drawn is None or seed is not None or (options or {}).get("new_task"):
            self.drawn = self.family.sample_split(self.split, 1, rng)
            is_finite = can_stock(self.drawn) and not self.drifts
            self.stock = Stock(self.drawn, self.spaces.states) if is_finite else None
        # Each run of a drifting task starts from its first means.
        self.tasks = copy.deepcopy(self.drawn) if self.drifts else self.drawn
        if self.stock:
            self.stock.reset(rng)
        else:
            self.tasks.reset(rng)
        self.situation = self.tasks.situation(0, ACTIVE)
        return self._shown(self.situation.observation[0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """`info["gap"]` is V* − Q*, whose sum is the regret."""
        # Asking the space takes longer than the step.
        is_plain = type(action) in (int, np.int64) and 0 <= action < self.spaces.actions
        if not (is_plain or self.action_space.contains(action)):
            raise ValueError(f"{action!r} is not in {self.action_space}")
        self.time += 1
        truncated = self.time >= self.steps
        play = self._from_stock if self.stock else self._from_tasks
        seen, reward, terminated, gap = play(int(action), truncated)
        info = {"gap": gap} if self.has_gaps else {}
        return self._shown(seen), reward, terminated, truncated, info

    def _from_stock(self, action: int, truncated: bool) -> Step:
        assert self.stock
        step = (self.steps if truncated else self.time) - 1 if self.counts_steps else 0
        gap = self.stock.gap(step, action)
        seen, reward, terminated = self.stock.step(step, action, self.np_random)
        if self.redraws and not (truncated or terminated):
            seen = self.stock.redraw(self.np_random)
        return seen, reward, terminated, gap

    def _from_tasks(self, action: int, truncated: bool) -> Step:
        gap = float(self.tasks.gaps_at(self.situation)[0, action])
        seen, reward, terminated = self.tasks.step(np.array([action]), self.np_random)
        if not (truncated or terminated[0]):
            if is_pull := self.spaces.horizon == 1:
                self.tasks.reset(self.np_random)
            self.situation = self.tasks.situation(0 if is_pull else self.time, ACTIVE)
            seen = self.situation.observation
        return seen[0], float(reward[0]), bool(terminated[0]), gap

    def _shown(self, observation: Any) -> Any:
        seen = self.convert(observation)
        if len(self.parts) == 1:
            return seen
        others = list(self.parts.items())[1:]
        return {"observation": seen} | {
            name: getattr(self.situation, name)[0].astype(space.dtype) for name, space in others
        }


for name in FAMILIES:
    gymnasium.register(f"dpt/{name}-v0", f"{__name__}:FamilyEnv", kwargs={"family": name})
gymnasium.register("dpt/own-v0", f"{__name__}:FamilyEnv")
