"""A prior over RiverSwims. Its posterior factorises by state, so a grid computes it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import softmax

from baselines.choice import categorical
from baselines.planning import MDPs
from baselines.priors.base import MDPPrior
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
    states = np.arange(advance.shape[1])
    stay = np.eye(len(states))
    up, down = stay[np.minimum(states + 1, states[-1])], stay[np.maximum(states - 1, 0)]
    p, q = advance[..., None], slip[..., None]
    swim = p * up + q * down + (1 - p - q) * stay
    is_upstream = upstream_action[..., None] == np.arange(2)
    return MDPs(
        np.where(is_upstream[..., None], swim[:, :, None], down[:, None]),
        np.where(is_upstream, upstream_reward[..., None], downstream_reward[..., None]),
    )


@dataclass(frozen=True)
class RiverPrior(MDPPrior):
    """Bernoulli rewards, and a fair coin per state for which action swims upstream."""

    states: int
    # Taken from the chance of advancing, and added to the reward downstream.
    drag: float = 0.0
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

    def sample(self, tally: Tally, rng: np.random.Generator) -> MDPs:
        by_state = [
            _sample_state(tally, state, reach, rng)
            for state, reach in enumerate(self.reaches())
        ]
        return river_mdps(*np.stack(by_state, axis=-1))


def _sample_state(
    tally: Tally, state: int, reach: Reach, rng: np.random.Generator
) -> Float[np.ndarray, "5 task"]:
    """Draw one state's arguments for `river_mdps`."""
    visits, successors = tally.counts[:, state], tally.next_counts[:, state]
    advanced = successors[..., state + 1 :].sum(axis=-1)
    slipped = successors[..., :state].sum(axis=-1)
    moves = np.stack([advanced, slipped, successors[..., state]], axis=-1)
    paid = tally.reward_sums[:, state]
    payouts = np.stack([paid, visits - paid], axis=-1)

    # An action can be the upstream one only if the other has always moved down.
    always_down = successors[..., max(state - 1, 0)] == visits
    task, upstream = np.nonzero(always_down[:, ::-1])
    swim, swim_evidence = _grid_posterior(
        moves[task, upstream], _grid(reach.advance, reach.slip), rng
    )
    high, high_evidence = _grid_posterior(
        payouts[task, upstream], _grid(reach.upstream_reward), rng
    )
    low, low_evidence = _grid_posterior(
        payouts[task, 1 - upstream], _grid(reach.downstream_reward), rng
    )

    log_evidence = np.full(visits.shape, -np.inf)
    log_evidence[task, upstream] = swim_evidence + high_evidence + low_evidence
    coin = categorical(softmax(log_evidence, axis=-1), rng)
    drawn = np.stack([swim[:, 0], swim[:, 1], high[:, 0], low[:, 0], upstream])
    return drawn[:, coin[task] == upstream]


def _grid(*ranges: Range) -> Float[np.ndarray, "point outcome"]:
    """Return outcome probabilities at cell centres; the last outcome takes the rest."""
    free = sum(high > low for low, high in ranges)
    cells = 200 if free == 1 else 24
    axes = [
        np.unique(low + (high - low) * (np.arange(cells) + 0.5) / cells) for low, high in ranges
    ]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(ranges))
    return np.column_stack([points, 1 - points.sum(axis=-1)])


def _grid_posterior(
    counts: Float[np.ndarray, "row outcome"],
    grid: Float[np.ndarray, "point outcome"],
    rng: np.random.Generator,
) -> tuple[Float[np.ndarray, "row outcome"], Float[np.ndarray, " row"]]:
    """Return a posterior draw and the log evidence, for a uniform prior on the grid."""
    # The floor keeps an impossible outcome that was never seen from giving 0 × ∞.
    log_likelihood = counts @ np.log(np.maximum(grid, 1e-300)).T
    peak = log_likelihood.max(axis=-1)
    log_likelihood -= peak[:, None]
    likelihood = np.exp(log_likelihood, dtype=np.float32)
    return grid[categorical(likelihood, rng)], peak + np.log(likelihood.mean(axis=-1))
