"""Deep Sea's cells, and a prior that knows everything but which action means right."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float, Int

from baselines.planning import MDPs
from baselines.priors.base import MDPPrior
from baselines.tally import Tally

# The cost of going right all the way.
TOTAL_COST = 0.01


class Sea:
    """Only the cells that can be reached are numbered, row by row. The last state is the end.

    The two moves are left and right.
    """

    def __init__(self, size: int) -> None:
        row, column = np.tril_indices(size)
        self.row = row
        self.column = column
        self.end = len(row)
        columns = np.stack([np.maximum(column - 1, 0), column + 1], axis=-1)
        below = np.minimum(((row + 1) * (row + 2) // 2)[:, None] + columns, self.end)
        self.successor: Int[np.ndarray, "state move"] = np.vstack([below, [self.end] * 2])
        self.reward: Float[np.ndarray, "state move"] = np.zeros((self.end + 1, 2))
        self.reward[:-1, 1] = np.where(column == size - 1, 1, 0) - TOTAL_COST / size
        # The treasure can be reached only from the diagonal.
        on_diagonal = 1 - TOTAL_COST * (size - row) / size
        value = np.append(np.where(row == column, on_diagonal, 0), 0)
        q = self.reward + value[self.successor]
        self.gaps: Float[np.ndarray, "state move"] = q.max(axis=-1, keepdims=True) - q


sea = cache(Sea)


@dataclass(frozen=True)
class DeepSeaPrior(MDPPrior):
    size: int

    def __str__(self) -> str:
        return "a fair coin per cell"

    def sample(self, tally: Tally, rng: np.random.Generator) -> MDPs:
        """Only going right changes the return, so one step reveals a cell's coin."""
        world = sea(self.size)
        tried = tally.counts > 0
        paid = tally.reward_sums != 0
        is_known = tried.any(axis=-1)
        was_right = paid[..., 1] | tried[..., 0] & ~paid[..., 0]
        right = np.where(is_known, was_right, rng.integers(2, size=is_known.shape))
        move = (np.arange(2) == right[..., None]).astype(int)
        state = np.arange(world.end + 1)[:, None]
        transitions = np.eye(world.end + 1)[world.successor[state, move]]
        return MDPs(transitions, world.reward[state, move])
