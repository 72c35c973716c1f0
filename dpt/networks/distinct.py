"""Dropping repeats from the context of a deterministic task, where they add nothing."""

import numpy as np
from jaxtyping import Bool, Int

from baselines.compiling import njit
from baselines.protocol import Spaces
from data_gen.history import History


def without_repeats(
    history: History, lengths: Int[np.ndarray, "task context"], spaces: Spaces
) -> tuple[History, Int[np.ndarray, "task context"]]:
    """Move each pair's first transition to the front, in order, and shorten the prefixes."""
    pairs = history.state.astype(int) * spaces.actions + history.action
    is_new = _first_visits(pairs, spaces.states * spaces.actions)
    new_before = np.pad(is_new.cumsum(axis=-1), ((0, 0), (1, 0)))
    lengths = np.take_along_axis(new_before, lengths, axis=-1)
    order = np.argsort(~is_new, axis=-1, kind="stable")[:, : lengths.max()]
    return History(*(np.take_along_axis(c, order, axis=-1) for c in history)), lengths


@njit(boundscheck=True)
def _first_visits(
    pairs: Int[np.ndarray, "task step"], count: int
) -> Bool[np.ndarray, "task step"]:
    is_new = np.zeros(pairs.shape, np.bool_)
    for task in range(len(pairs)):
        unseen = np.ones(count, np.bool_)
        for step, pair in enumerate(pairs[task]):
            is_new[task, step] = unseen[pair]
            unseen[pair] = False
    return is_new
