"""A broad prior over finite MDPs, on which the generalist is trained."""

from contextlib import suppress
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field, PositiveInt

from baselines.choice import categorical
from baselines.errors import InputError
from baselines.options import options
from baselines.planning import MDPs, Tables
from baselines.protocol import Problem, Spaces
from data_gen.tasks.average_reward import average_reward_gaps
from data_gen.tasks.base import Family, Outcome
from data_gen.tasks.mixed_world import Draft, World
from data_gen.tasks.tabular import TabularTasks


class MixedTasks(TabularTasks):
    def __init__(self, world: World, horizon: int | None) -> None:
        means = world.by_pair + np.einsum("tsan,tsn->tsa", world.moves, world.by_move)
        super().__init__(MDPs(world.moves, means), horizon, 0.0)
        self.world = world

    def repeated(self, copies: int) -> Self:
        return type(self)(World(*(x.repeat(copies, axis=0) for x in self.world)), self.horizon)

    def reset(self, rng: np.random.Generator) -> None:
        self.state = categorical(self.world.start, rng)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        world = self.world
        rows = self.rows
        state = self.state
        pair = rows, state, action
        self.state = categorical(world.moves[pair], rng)
        mean = world.by_pair[pair] + world.by_move[rows, state, self.state]
        noisy = mean + world.deviations[pair] * rng.standard_normal(len(self))
        # A deviation of NaN marks rewards of 0 or 1.
        reward = np.where(np.isnan(noisy), rng.random(len(self)) < mean, noisy)
        return self.state, reward, world.terminal[rows, self.state]

    def tables(self) -> Tables:
        world = self.world
        means = self.mdps.rewards
        arrival = (means - world.by_pair)[..., None] - world.by_move[:, :, None]
        variances = (world.moves * arrival**2).sum(axis=-1) + world.deviations**2
        variances = np.where(np.isnan(variances), means * (1 - means), variances)
        return Tables(world.moves, means, variances * ~world.terminal[..., None])

    def reward_range(self) -> None:
        return None

    @cached_property
    def gaps(self) -> Float[np.ndarray, "task step state action"]:
        if self.horizon:
            return super().gaps
        return average_reward_gaps(self.mdps, self.world.start > 0)


@options
class MixedMDP(Family):
    """Chains, grids and random graphs, with traps, sparse or dense rewards, and noise."""

    states: PositiveInt = 12
    actions: Annotated[int, Field(ge=2)] = 4
    horizon: PositiveInt | None = 20
    # Whether goals and traps may end an episode.
    ends_early: bool = False

    def __post_init__(self) -> None:
        if self.ends_early and not (self.horizon and self.states > 2):
            raise InputError("ends_early needs a horizon, and three states or more")

    @property
    def defaults(self) -> str:
        return self.general_defaults()

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((self.states,), self.actions, self.horizon)
        steps = spaces.period * (episodes or (50 if spaces.period > 1 else 1000))
        return Problem(spaces, steps, None, 1.0, min_reward=-1.0, ends_early=self.ends_early)

    def sample(self, count: int, rng: np.random.Generator) -> MixedTasks:
        draw = self._world if self.horizon else self._endless_world
        return self._stacked([draw(rng) for _ in range(count)])

    def sample_unscored(self, count: int, rng: np.random.Generator) -> MixedTasks:
        """Faster without resets, since it keeps the tasks that have no regret."""
        return self._stacked([self._world(rng) for _ in range(count)])

    def _world(self, rng: np.random.Generator) -> World:
        return Draft(rng, self.states, self.actions, self.horizon, self.ends_early).world()

    def _endless_world(self, rng: np.random.Generator) -> World:
        """Draw until no run can be trapped, since otherwise regret is not defined."""
        while True:
            world = self._world(rng)._replace(start=np.eye(self.states)[0])
            with suppress(InputError):
                _ = self._stacked([world]).gaps
                return world

    def _stacked(self, worlds: list[World]) -> MixedTasks:
        return MixedTasks(World(*map(np.stack, zip(*worlds, strict=True))), self.horizon)
