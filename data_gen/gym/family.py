"""Gymnasium environments with discrete actions, as families."""

import hashlib
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from gymnasium.spaces import Discrete, flatdim, flatten
from pydantic import Field, PositiveInt

from baselines.errors import InputError
from baselines.options import options
from baselines.protocol import Problem, Spaces
from data_gen.gym.live import LiveTasks
from data_gen.gym.table import TableTasks, read_dynamics, stack
from data_gen.gym.views import Cells, View, choose_view
from data_gen.gym.walk import follows, random_walk
from data_gen.own_code import blaming, fingerprint, resolve
from data_gen.tasks.base import Facts, Family, Split, Tasks
from data_gen.tasks.tabular import nominal_range

Arguments = dict[str, Any]
PREFIX = "gym:"
# Tasks that are played at random, to learn the spaces and check the table.
PROBE_TASKS = 20
# The most state-action pairs for which the default model is a tally.
SMALL = 256
# By a hash of a task's arguments.
SPLITS = (*["train"] * 7, "validation", "test", "test")


class Probe(NamedTuple):
    view: View
    spaces: Spaces
    # Whether it has a table, and did only what that allows.
    exact: bool
    rewards: np.ndarray
    single_task: bool
    fingerprint: str


class Environments(Family):
    """Tasks that are made by `gymnasium.make`, each from its own arguments."""

    exchangeable_actions: ClassVar[bool] = False
    external: ClassVar[bool] = True
    ends_early: ClassVar[bool] = True

    horizon: int | None

    @abstractmethod
    def env_id(self) -> str: ...

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Arguments: ...

    def most_cells(self) -> int | None:
        return None

    @property
    def stationary(self) -> bool:
        return not self.probe.exact

    @property
    def has_gaps(self) -> bool:
        return self.probe.exact

    @property
    def has_labels(self) -> bool:
        return self.probe.exact

    @property
    def defaults(self) -> str | None:
        spaces = self.probe.spaces
        if spaces.observation_kind != "index":
            return "raw_gym"
        small = self.has_gaps and spaces.states * spaces.actions <= SMALL
        return "small_gym" if small else "gym"

    def problem(self, episodes: int | None = None) -> Problem:
        probe = self.probe
        binary = probe.exact and bool(np.isin(probe.rewards, (0, 1)).all())
        steps = probe.spaces.period * (episodes or 50)
        low, high = nominal_range(np.append(probe.rewards, 0))
        return Problem(probe.spaces, steps, None, high, binary, low, ends_early=True)

    def sample(self, count: int, rng: np.random.Generator) -> Tasks:
        return self._tasks([self.draw(rng) for _ in range(count)])

    def sample_split(self, split: Split, count: int, rng: np.random.Generator) -> Tasks:
        if self.probe.single_task:
            return self.sample(count, rng)
        return self._tasks([self.draw_split(split, rng) for _ in range(count)])

    def draw_split(self, split: Split, rng: np.random.Generator) -> Arguments:
        for _ in range(10_000):
            arguments = self.draw(rng)
            if SPLITS[int(_key(arguments), 16) % len(SPLITS)] == split:
                return arguments
        raise InputError(f"task.per_task gives too few different tasks to have a {split} split")

    def facts(self) -> Facts:
        probe = self.probe
        facts = super().facts() | Facts(
            fingerprint=probe.fingerprint, single_task=probe.single_task, ends_early=True
        )
        if probe.exact:
            # Other tasks may pay more than those of the probe.
            low, high = min(probe.rewards.min(), 0), max(probe.rewards.max(), 0)
            return facts | Facts(reward_range=[float(2 * low), float(2 * high)])
        remark = "This environment shows no transition table, so there is no regret."
        if isinstance(probe.view, Cells) and probe.view.centres is not None:
            remark += f" Agents see which of {len(probe.view)} cells an observation is in."
            facts["cells"] = fingerprint(probe.view.centres)
        return facts | Facts(remark=remark, own_states=True)

    def reward_range(self) -> list[float] | None:
        return None

    @cached_property
    def probe(self) -> Probe:
        rng = np.random.default_rng(0)
        drawn = [self.draw(rng) for _ in range(PROBE_TASKS)]
        if _key(self.draw(np.random.default_rng(0))) != _key(drawn[0]):
            raise InputError("task.per_task must draw only from the generator that it is given")
        envs = [self._make(arguments) for arguments in drawn]
        self._check_spaces(envs)
        horizon = envs[0].spec.max_episode_steps
        if horizon is None:
            raise InputError(f"{self.env_id()} has no time limit; set task.horizon")

        tables = [read_dynamics(env) for env in envs]
        with blaming(self.env_id()):
            walks = [random_walk(env, rng) for env in envs]
        exact = all(map(follows, walks, tables, [horizon] * len(envs)))
        steps = [step for walk in walks for step in walk]
        view = choose_view(
            envs[0].observation_space, [s.seen for s in steps], self.most_cells()
        )
        paid = np.array([step.reward for step in steps], float)
        listed = [table.reward.ravel() for table in tables if exact and table]
        keys = sorted(set(map(_key, drawn)))
        path = np.array([flatten(view.space, step.arrival) for step in steps])
        identity = fingerprint(paid, path, np.frombuffer("".join(keys).encode(), np.uint8))
        rewards, actions = np.unique(np.concatenate([paid, *listed])), envs[0].action_space.n
        spaces = view.spaces(int(actions), horizon)
        if exact:
            # A table has its own terminal states.
            spaces = replace(spaces, observation_shape=(spaces.states - 1,))
        return Probe(view, spaces, exact, rewards, len(keys) == 1, identity)

    def _tasks(self, drawn: list[Arguments]) -> Tasks:
        probe = self.probe
        if not probe.exact:
            envs = [self._make(arguments) for arguments in drawn]
            self._check_spaces(envs)
            return LiveTasks(envs, probe.view)
        _, first, which = np.unique(list(map(_key, drawn)), True, True)
        tables = [read_dynamics(self._make(drawn[task])) for task in first]
        shape = probe.spaces.states, probe.spaces.actions
        fitting = [table for table in tables if table and table.chance.shape[:2] == shape]
        if len(fitting) < len(tables):
            raise InputError(f"not every task of {self.env_id()} has a table of the same shape")
        return TableTasks(stack(fitting), which, probe.spaces.period)

    def _make(self, arguments: Arguments) -> Any:
        with blaming(self.env_id()):
            return gymnasium.make(
                self.env_id(), self.horizon, disable_env_checker=True, **arguments
            )

    def _check_spaces(self, envs: list[Any]) -> None:
        seen, chosen = envs[0].observation_space, envs[0].action_space
        if not isinstance(chosen, Discrete):
            raise InputError(
                f"{self.env_id()} has the actions {chosen}, which are not Discrete"
            )
        if not seen.is_np_flattenable:
            raise InputError(f"{self.env_id()} has observations of no fixed size: {seen}")
        for env in envs:
            size = flatdim(env.observation_space)
            if env.action_space != chosen or size != flatdim(seen):
                raise InputError(f"the tasks of {self.env_id()} must all have the same spaces")


@options
class GymFamily(Environments):
    """The family `gym:ID`."""

    verbatim: ClassVar[tuple[str, ...]] = ("family", "per_task")

    family: str
    # By default, the environment's own time limit.
    horizon: PositiveInt | None = None
    arguments: Annotated[dict[str, Any], Field(default_factory=dict)]
    # A function of a generator that returns more arguments, for one task.
    per_task: str | None = None
    # Observations that are not Discrete are sorted into so many cells, if any.
    cells: PositiveInt | None = 64

    def env_id(self) -> str:
        return self.family.removeprefix(PREFIX)

    def most_cells(self) -> int | None:
        return self.cells

    def draw(self, rng: np.random.Generator) -> Arguments:
        if self.per_task is None:
            return self.arguments
        function = resolve(self.per_task)
        with blaming(self.per_task):
            drawn = function(rng)
        if not isinstance(drawn, dict):
            kind = type(drawn).__name__
            raise InputError(f"{self.per_task} must return a dict of arguments, not {kind}")
        return self.arguments | drawn


@options
class FrozenLake(Environments):
    """Gymnasium's FrozenLake, on maps from its own generator."""

    size: Annotated[int, Field(ge=3)] = 4
    slippery: bool = True
    # By default, Gymnasium's 100 steps.
    horizon: PositiveInt | None = None

    def env_id(self) -> str:
        return "FrozenLake-v1"

    def draw(self, rng: np.random.Generator) -> Arguments:
        lake = generate_random_map(self.size, seed=int(rng.integers(2**63)))
        return {"desc": lake, "is_slippery": self.slippery}


@options
class MountainCar(Environments):
    """Gymnasium's MountainCar, with its continuous position and velocity."""

    defaults: ClassVar[None] = None
    baselines_only: ClassVar[str] = "it is one task, which a model would only memorise"

    # By default, Gymnasium's 200 steps.
    horizon: PositiveInt | None = None

    def env_id(self) -> str:
        return "MountainCar-v0"

    def draw(self, rng: np.random.Generator) -> Arguments:
        return {}


def _key(arguments: Arguments) -> str:
    with np.printoptions(threshold=2**62, floatmode="unique"):
        return hashlib.sha256(repr(sorted(arguments.items())).encode()).hexdigest()
