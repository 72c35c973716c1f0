"""A prior over RiverSwims. Its posterior factorises by state, so a grid computes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import softmax

from baselines.choice import Categoricals, categorical
from baselines.planning import MDPs
from baselines.priors.base import MDPPrior, Prior
from baselines.tally import Tally

Range = tuple[float, float]
ZERO: Range = (0.0, 0.0)


class Reach(NamedTuple):
    """One state's parameters are uniform on these ranges."""

    advance: Range
    slip: Range
    upstream_reward: Range = ZERO
    downstream_reward: Range = ZERO


def river_mdps(
    advance: Float[np.ndarray, "task state"],
    slip: Float[np.ndarray, "task state"],
    upstream_reward: Float[np.ndarray, "task state"],
    downstream_reward: Float[np.ndarray, "task state"],
    upstream_action: Int[np.ndarray, "task state"],
) -> MDPs:
    """Assemble rivers. A move past either end stays in place."""
    tasks, states = advance.shape
    task = np.arange(tasks)[:, None]
    state = np.arange(states)
    up = np.minimum(state + 1, states - 1)
    down = np.maximum(state - 1, 0)
    upstream = upstream_action.astype(int)
    swim = task, state, upstream
    drift = task, state, 1 - upstream
    transitions = np.zeros((tasks, states, 2, states))
    rewards = np.zeros((tasks, states, 2))
    transitions[*swim, up] = advance
    transitions[*drift, down] = 1
    transitions[*swim, down] += slip
    transitions[*swim, state] += 1 - advance - slip
    rewards[swim] = upstream_reward
    rewards[drift] = downstream_reward
    return MDPs(transitions, rewards)


@dataclass(frozen=True)
class RiverPrior(MDPPrior):
    """Bernoulli rewards, and a fair coin per state for which action swims upstream."""

    states: int
    # Subtracted from the chance of advancing.
    drag: float = 0.0
    # Added to the reward downstream.
    lure: float = 0.0

    def __str__(self) -> str:
        return "the river family"

    def reaches(self) -> list[Reach]:
        # Slipping in the first state, or advancing in the last, is the same as staying.
        advance = (0.3 - self.drag, 0.7 - self.drag)
        first = Reach(advance, slip=ZERO, downstream_reward=(self.lure, self.lure + 0.2))
        middle = Reach(advance, slip=(0.0, 0.1))
        last = Reach(advance=ZERO, slip=(0.0, 0.5), upstream_reward=(0.0, 1.0))
        return [first, *[middle] * (self.states - 2), last]

    def allows(self, other: Prior) -> bool:
        """Whether the tasks of another prior are rivers that this one can read."""
        listed = other.listed()
        if listed is None:
            return type(other) is RiverPrior
        moves, rewards = listed
        states = np.arange(self.states)
        goes_down = moves[:, states, :, np.maximum(states - 1, 0)] == 1
        return rewards.shape[2] == 2 and rewards.max() <= 1 and goes_down.any(axis=-1).all()

    def sample(self, tally: Tally, rng: np.random.Generator) -> MDPs:
        return next(self.samples(tally, rng))

    def samples(self, tally: Tally, rng: np.random.Generator) -> Iterator[MDPs]:
        by_state = [
            _state_draws(tally, state, reach, rng) for state, reach in enumerate(self.reaches())
        ]
        for drawn in zip(*by_state, strict=True):
            yield river_mdps(*np.stack(drawn, axis=-1))


def _state_draws(
    tally: Tally, state: int, reach: Reach, rng: np.random.Generator
) -> Iterator[Float[np.ndarray, "5 task"]]:
    """Keep drawing one state's arguments for `river_mdps`."""
    visits = tally.counts[:, state]
    successors = tally.next_counts[:, state]
    advanced = successors[..., state + 1 :].sum(axis=-1)
    slipped = successors[..., :state].sum(axis=-1)
    moves = np.stack([advanced, slipped, successors[..., state]], axis=-1)
    paid = tally.reward_sums[:, state]
    payouts = np.stack([paid, visits - paid], axis=-1)

    # An action can be the upstream one only if the other has always moved down.
    always_down = successors[..., max(state - 1, 0)] == visits
    task, upstream = np.nonzero(always_down[:, ::-1])
    posteriors = (
        _GridPosterior(moves[task, upstream], _grid(reach.advance, reach.slip)),
        _GridPosterior(payouts[task, upstream], _grid(reach.upstream_reward)),
        _GridPosterior(payouts[task, 1 - upstream], _grid(reach.downstream_reward)),
    )
    log_evidence = np.full(visits.shape, -np.inf)
    log_evidence[task, upstream] = sum(each.log_evidence for each in posteriors)
    chances = softmax(log_evidence, axis=-1)
    while True:
        swim, high, low = (each.draw(rng) for each in posteriors)
        kept = np.flatnonzero(categorical(chances, rng)[task] == upstream)
        yield np.array([swim[:, 0], swim[:, 1], high[:, 0], low[:, 0], upstream]).take(kept, 1)


@cache
def _grid(*ranges: Range) -> Float[np.ndarray, "point outcome"]:
    """Return outcome probabilities at cell centres; the last outcome takes the rest."""
    free = sum(high > low for low, high in ranges)
    cells = 200 if free == 1 else 24
    axes = [
        np.unique(low + (high - low) * (np.arange(cells) + 0.5) / cells) for low, high in ranges
    ]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(ranges))
    return np.column_stack([points, 1 - points.sum(axis=-1)])


class _GridPosterior:
    """For a uniform prior on the grid. Most rows have the same counts as others."""

    def __init__(
        self, counts: Float[np.ndarray, "row outcome"], grid: Float[np.ndarray, "point outcome"]
    ) -> None:
        # Any projection that keeps different counts apart will do.
        keys = counts @ np.pi ** np.arange(counts.shape[1])
        _, first, self.which = np.unique(keys, return_index=True, return_inverse=True)
        # The floor keeps an impossible outcome that was never seen from giving 0 × ∞.
        log_likelihood = counts[first] @ np.log(np.maximum(grid, 1e-300)).T
        peak = log_likelihood.max(axis=-1)
        log_likelihood -= peak[:, None]
        likelihood = np.exp(log_likelihood, dtype=np.float32)
        self.grid = grid
        self.points = Categoricals(likelihood)
        self.log_evidence = (peak + np.log(likelihood.mean(axis=-1)))[self.which]

    def draw(self, rng: np.random.Generator) -> Float[np.ndarray, "row outcome"]:
        return self.grid.take(self.points.draw(self.which, rng), axis=0)
