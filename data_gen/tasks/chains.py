"""The chains of Dimakopoulou and Van Roy (2018), played by many actors at once."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import Field, PositiveInt

from baselines.errors import InputError
from baselines.options import options
from baselines.planning import MDPs
from baselines.priors.base import SeededPrior
from baselines.priors.chains import GaussianChains, TwoPoles
from baselines.protocol import Problem, Situation, Spaces
from data_gen.tasks.base import Family, Outcome
from data_gen.tasks.tabular import TabularTasks


@dataclass(kw_only=True)
class ConcurrentTasks(TabularTasks):
    """Each actor plays one episode, moving when its own rate-one Poisson clock ticks."""

    actors: int

    def reset(self, rng: np.random.Generator) -> None:
        assert self.horizon is not None
        super().reset(rng)
        self.positions = np.repeat(self.state[:, None], self.actors, axis=1)
        times = rng.exponential(size=(len(self), self.actors, self.horizon)).cumsum(axis=-1)
        self.turns = times.reshape(len(self), -1).argsort(axis=-1)

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        assert self.horizon is not None
        self.actor, self.actors_step = np.divmod(self.turns[:, step], self.horizon)
        self.state = self.positions[self.rows, self.actor]
        return Situation(self.state, step, active, actor=self.actor)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        outcome = super().step(action, rng)
        self.positions[self.rows, self.actor] = self.state
        return outcome

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        return self.gaps[self.rows, self.actors_step, situation.observation]


@options
class BipolarChain(Family):
    """A line whose ends pay +N and −N, in unknown order. Every other move costs 1."""

    baselines_only: ClassVar[str] = "the model cannot read concurrent actors"

    actors: PositiveInt = 10
    # N.
    states: Annotated[int, Field(ge=4)] = 100
    horizon: PositiveInt = 150

    def prior(self) -> TwoPoles:
        size = self.states
        successor = np.arange(size)[:, None] + np.array([-1, 1])
        rewards = np.full((3, size, 2), -1.0)
        # The ends absorb.
        successor[0] = 0
        successor[-1] = size - 1
        rewards[:, [0, -1]] = 0
        # The three MDPs pay at the left end, at the right end, and at both.
        rewards[:, 1, 0] = size, -size, size
        rewards[:, -2, 1] = -size, size, size
        return TwoPoles(MDPs(np.stack([np.eye(size)[successor]] * 3), rewards))

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((self.states,), 2, self.horizon, actors=self.actors)
        return _one_episode(spaces, episodes, self.prior(), max_reward=self.states)

    def sample(self, count: int, rng: np.random.Generator) -> ConcurrentTasks:
        good_end = rng.integers(2, size=count)
        mdps = MDPs(*(array[good_end] for array in self.prior().mdps))
        return ConcurrentTasks(mdps, self.horizon, 0.0, (self.states // 2,), actors=self.actors)


@options
class ParallelChains(Family):
    """The first action picks a chain, and only its last step pays."""

    baselines_only: ClassVar[str] = "the model cannot read concurrent actors"

    actors: PositiveInt = 100
    chains: Annotated[int, Field(ge=2)] = 10
    horizon: Annotated[int, Field(ge=2)] = 5

    def prior(self) -> GaussianChains:
        # After the start, states are numbered chain by chain.
        chain = np.arange(1, self.chains + 1)
        return GaussianChains(variances=100.0 + chain, last_states=chain * (self.horizon - 1))

    def problem(self, episodes: int | None = None) -> Problem:
        states = 1 + self.chains * (self.horizon - 1)
        spaces = Spaces((states,), self.chains, self.horizon, actors=self.actors)
        # Rewards are unbounded; this is two standard deviations of the prior.
        return _one_episode(spaces, episodes, self.prior(), max_reward=20)

    def sample(self, count: int, rng: np.random.Generator) -> ConcurrentTasks:
        prior = self.prior()
        states = self.problem().spaces.states
        last = prior.last_states
        successor = np.tile(np.arange(1, states + 1)[:, None], self.chains)
        successor[0] = last - (self.horizon - 2)
        successor[last] = 0
        rewards = np.zeros((count, states, self.chains))
        means = rng.normal(0, np.sqrt(prior.variances), (count, self.chains))
        rewards[:, last] = means[..., None]
        mdps = MDPs(np.tile(np.eye(states)[successor], (count, 1, 1, 1)), rewards)
        noise = np.isin(np.arange(states), last).astype(float)
        return ConcurrentTasks(mdps, self.horizon, noise, actors=self.actors)


def _one_episode(
    spaces: Spaces, episodes: int | None, prior: SeededPrior, max_reward: float
) -> Problem:
    if episodes not in (None, 1):
        raise InputError("concurrent actors play one episode each; vary task.actors instead")
    return Problem(spaces, spaces.period, prior, float(max_reward))
