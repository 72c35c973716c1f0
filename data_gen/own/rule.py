"""A user's agent for batches: `Rule(**options)`, whose `shares(batch)` splits a batch."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from baselines.batched.beliefs import Belief, PerArm, Totals
from baselines.batched.rules import Batch, Shares
from baselines.errors import InputError
from data_gen.io.own_code import blaming, require_methods, resolve


@dataclass(frozen=True)
class OwnRule:
    path: str
    options: tuple[tuple[str, Any], ...]

    def build(self) -> Shares:
        cls = resolve(self.path)
        with blaming(self.path):
            rule = cls(**dict(self.options))
        require_methods(rule, self.path, "shares")
        return partial(_checked_shares, rule, self.path)


def _checked_shares(rule: Any, path: str, batch: Batch) -> PerArm:
    with blaming(path):
        shares = np.array(rule.shares(_copied(batch)), float)
    if shares.shape != batch.previous.shape:
        raise InputError(
            f"{path} must return the shape (arms, tests), here {batch.previous.shape}, "
            f"from shares, and gave {shares.shape}"
        )
    is_sound = (shares >= 0).all(axis=0) & (abs(shares.sum(axis=0) - 1) < 1e-3)
    if not is_sound.all():
        raise InputError(
            f"{path} gave the shares {shares[:, ~is_sound][:, 0]}, which must be at least "
            "zero and sum to one"
        )
    return shares / shares.sum(axis=0)


def _copied(batch: Batch) -> Batch:
    """The simulator's own arrays must not change, whatever the rule does with these."""
    totals = Totals._make(None if x is None else x.copy() for x in batch.totals)
    belief = Belief._make(x.copy() for x in batch.belief)
    sizes = batch.size.copy(), batch.left.copy()
    return Batch(totals, belief, *sizes, batch.previous.copy(), batch.rng)
