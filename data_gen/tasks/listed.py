"""Tasks that are listed as arrays, by a user's function or by a published benchmark."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.choice import categorical
from baselines.errors import InputError
from baselines.planning import MDPs, Tables
from baselines.protocol import Situation
from data_gen.tasks.average_reward import average_reward_gaps
from data_gen.tasks.base import Outcome, Tasks
from data_gen.tasks.tabular import TabularTasks, reward_bounds


class Listing(NamedTuple):
    """A batch of tasks. A bandit's states are its rows: contexts or, if it drifts, pulls."""

    # None for a bandit with several rows, or with features.
    transitions: Float[np.ndarray, "task state action next_state"] | None
    rewards: Float[np.ndarray, "task state action"]
    # Mean rewards given the next state, if it matters.
    paid: Float[np.ndarray, "task state action next_state"] | None = None
    start: Float[np.ndarray, "task state"] | None = None
    terminal: Bool[np.ndarray, "task state"] | None = None
    noise: Float[np.ndarray, "task state action"] | None = None
    contexts: Float[np.ndarray, "task state feature"] | None = None
    features: Float[np.ndarray, " task #state action feature"] | None = None
    drifts: bool = False
    # Whether the rewards were given as costs.
    negated: bool = False

    def arrays(self) -> dict[str, Any]:
        return {name: x for name, x in self._asdict().items() if isinstance(x, np.ndarray)}

    def tasks(self) -> Iterator[Self]:
        """Copy each out, so that it does not keep its whole batch in memory."""
        arrays = self.arrays()
        for task in range(len(self.rewards)):
            yield self._replace(**{name: x[task].copy() for name, x in arrays.items()})

    def content(self) -> list[np.ndarray]:
        """Return all that tells tasks apart. Records rely on its form for plain ones."""
        arrays = list(self.arrays().values())
        form = [part is not None and part is not False for part in self[:-1]]
        return arrays if self.is_plain else [*arrays, np.array(form)]

    @property
    def is_plain(self) -> bool:
        return list(self.arrays()) == ["transitions", "rewards"]

    @property
    def has_vectors(self) -> bool:
        return self.contexts is not None or self.features is not None

    def payable(self) -> Float[np.ndarray, "*any"]:
        """Return the mean of every reward that can be paid."""
        if self.paid is None or self.transitions is None:
            return self.rewards
        return self.paid[self.transitions > 0]


def listed_tasks(
    listing: Listing, horizon: int | None, noise: Literal["bernoulli"] | float
) -> Tasks:
    """`noise` applies unless the listing has its own."""
    if listing.transitions is None:
        return ListedPulls(listing, noise)
    if listing.is_plain and horizon:
        return TabularTasks(MDPs(listing.transitions, listing.rewards), horizon, noise)
    return ListedMDPs(listing, horizon, noise)


class _Rewards:
    """A listing's noise, which a terminal state lacks."""

    def __init__(self, listing: Listing, noise: Literal["bernoulli"] | float) -> None:
        self.listing = listing
        self.deviations = listing.noise
        if listing.noise is None and noise != "bernoulli":
            self.deviations = np.broadcast_to(noise, listing.rewards.shape)
        if self.deviations is not None and listing.terminal is not None:
            self.deviations = self.deviations * ~listing.terminal[..., None]

    def draw(
        self, mean: Float[np.ndarray, " task"], pair: tuple, rng: np.random.Generator
    ) -> Float[np.ndarray, " task"]:
        if self.deviations is None:
            return (rng.random(len(mean)) < mean).astype(float)
        return mean + self.deviations[pair] * rng.standard_normal(len(mean))

    def variances(self, states: slice = slice(None)) -> Float[np.ndarray, "task state action"]:
        means = self.listing.rewards
        paid = self.listing.paid
        if self.deviations is None:
            return means[:, states] * (1 - means[:, states])
        variances = self.deviations[:, states] ** 2
        if paid is not None:
            squares = (paid - means[..., None]) ** 2
            variances += (self.listing.transitions * squares).sum(axis=-1)
        return variances

    def bounds(self) -> list[float]:
        noise = 0 if self.deviations is None else self.deviations.max()
        return reward_bounds(self.listing.payable(), self.listing.rewards, noise)


class ListedMDPs(TabularTasks):
    """With any start, terminal states, noise by pair, and rewards by next state."""

    def __init__(
        self,
        listing: Listing,
        horizon: int | None,
        noise: Literal["bernoulli"] | float,
        noise_by_arrival: Float[np.ndarray, "task state action next_state"] | None = None,
    ) -> None:
        assert listing.transitions is not None
        super().__init__(MDPs(listing.transitions, listing.rewards), horizon, noise)
        self.listing = listing
        self.rewards = _Rewards(listing, noise)
        # The listing's own noise must then be its root mean square.
        self.noise_by_arrival = noise_by_arrival

    def reset(self, rng: np.random.Generator) -> None:
        start = self.listing.start
        self.state = np.zeros(len(self), int) if start is None else categorical(start, rng)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        pair = (self.rows, self.state, action)
        self.state = categorical(self.mdps.transitions[pair], rng)
        paid = self.listing.paid
        mean = self.listing.rewards[pair] if paid is None else paid[*pair, self.state]
        ended = np.zeros(len(self), bool)
        if self.listing.terminal is not None:
            ended = self.listing.terminal[self.rows, self.state]
        if self.noise_by_arrival is None:
            return self.state, self.rewards.draw(mean, pair, rng), ended
        noise = self.noise_by_arrival[*pair, self.state]
        return self.state, mean + noise * rng.standard_normal(len(self)), ended

    def tables(self) -> Tables:
        return Tables(*self.mdps, self.rewards.variances())

    def reward_range(self) -> list[float]:
        return self.rewards.bounds()

    @cached_property
    def gaps(self) -> Float[np.ndarray, "task step state action"]:
        if self.horizon:
            return super().gaps
        return average_reward_gaps(self.mdps, starts_of(self.listing))


def starts_of(listing: Listing) -> Bool[np.ndarray, "task state"]:
    """Mark the states in which an episode may start."""
    if listing.start is not None:
        return listing.start > 0
    tasks, states, _ = listing.rewards.shape
    return np.broadcast_to(np.arange(states) == 0, (tasks, states))


class ListedPulls(Tasks):
    """A bandit whose every pull meets one row of means.

    If it drifts, rows come in order. Otherwise they are drawn independently, except that
    vectors without probabilities stand for a continuum, and come in shuffled passes.
    """

    def __init__(self, listing: Listing, noise: Literal["bernoulli"] | float) -> None:
        self.listing = listing
        self.rewards = _Rewards(listing, noise)
        self.pulls = 0
        self.tasks = np.arange(len(listing.rewards))
        self.size = listing.rewards.shape[1]
        self.is_numbered = not (listing.drifts or listing.has_vectors)

    def __len__(self) -> int:
        return len(self.tasks)

    def reset(self, rng: np.random.Generator) -> None:
        if self.listing.drifts:
            require_pulls(self.listing, self.pulls + 1)
            self.row = np.full(len(self), self.pulls)
        elif self.listing.start is not None:
            self.row = categorical(self.listing.start, rng)
        elif self.is_numbered:
            self.row = rng.integers(self.size, size=len(self))
        else:
            if self.pulls % self.size == 0:
                self.order = rng.random((len(self), self.size)).argsort(axis=-1)
            self.row = self.order[:, self.pulls % self.size]

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        features = self.listing.features
        if features is not None:
            # Features that every row shares have a row axis of length one.
            features = features[self.tasks, self.row % features.shape[1]]
        contexts = self.listing.contexts
        seen = self._state() if contexts is None else contexts[self.tasks, self.row]
        return Situation(seen, step, active, features)

    def _state(self) -> Int[np.ndarray, " task"]:
        """Without context vectors, agents see the row's number if it has one, or else 0."""
        return self.row.copy() if self.is_numbered else np.zeros_like(self.row)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        pair = (self.tasks, self.row, action)
        contexts = self.listing.contexts
        reward = self.rewards.draw(self.listing.rewards[pair], pair, rng)
        self.pulls += 1
        if contexts is None:
            # A numbered context must not terminate, or agents would take it for a dead end.
            return self._state(), reward, np.zeros(len(self), bool)
        ended = np.full(len(self), not self.listing.drifts)
        return np.zeros_like(contexts[:, 0]), reward, ended

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task arm"]:
        row = situation.observation if self.is_numbered else self.row
        means = self.listing.rewards[self.tasks, row]
        return means.max(axis=-1, keepdims=True) - means

    def optimal_table(self) -> Bool[np.ndarray, "task 1 context arm"] | None:
        means = self.listing.rewards[:, None]
        return means == means.max(axis=-1, keepdims=True) if self.is_numbered else None

    def tables(self) -> Tables | None:
        """A numbered context leads to itself."""
        listing = self.listing
        if self.is_numbered:
            rows = slice(None)
        elif listing.contexts is None and (listing.drifts or self.size == 1):
            coming = min(self.pulls, self.size - 1)
            rows = slice(coming, coming + 1)
        else:
            return None
        means = listing.rewards[:, rows].copy()
        stays = np.eye(means.shape[1])[:, None] * np.ones_like(means)[..., None]
        return Tables(stays, means, self.rewards.variances(rows))

    def reward_range(self) -> list[float]:
        return self.rewards.bounds()


def require_pulls(listing: Listing, pulls: int) -> None:
    listed = listing.rewards.shape[1]
    if listing.drifts and pulls > listed:
        raise InputError(
            f"the drifting means last {listed:,} pulls, and the run needs at least {pulls:,}; "
            "return more rows of means, or shorten the run"
        )
