"""The A/B explorer's network over arms. It runs on arrays too, so using it needs no torch."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from baselines.batched.beliefs import Belief, PerArm, PerTask, leaders
from baselines.batched.rules import FINEST, Batch

FEATURES = 10

Weights = Mapping[str, Any]


def initial_weights(width: int, layers: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The output starts at zero, and the policy near Thompson sampling."""
    weights = {
        "in": rng.normal(0, FEATURES**-0.5, (FEATURES, width)),
        "out": np.zeros((width, 2)),
    }
    weights |= {"in_bias": rng.normal(0, 0.5, width), "out_bias": np.zeros(2)}
    for layer in range(layers):
        weights[f"own_{layer}"] = rng.normal(0, width**-0.5, (width, width))
        weights[f"pooled_{layer}"] = rng.normal(0, 0.5 * width**-0.5, (3 * width, width))
    return {name: values.astype(np.float32) for name, values in weights.items()}


def softmax(logits: PerArm, xp: Any) -> PerArm:
    odds = xp.exp(logits - xp.amax(logits, 0))
    return odds / odds.sum(0)


def standing(belief: Belief, xp: Any) -> tuple[PerArm, PerArm]:
    """Mark the leader *, and return each arm's lead over it: zₐ = (mₐ − m*) / √(sₐ² + s*²)."""
    mean = belief.mean
    variance = belief.sd**2
    leader = leaders(mean, xp)
    return leader, (mean - xp.amax(mean, 0)) / xp.sqrt(variance + (leader * variance).sum(0))


def shares_of(
    weights: Weights, belief: Belief, trials: PerArm, size: PerTask, left: PerTask, xp: Any
) -> PerArm:
    """Return softmaxₐ(β (zₐ + bₐ)), where z is an arm's lead, as in `standing`.

    The network gives each arm's bonus b in (−3, 3), and the sharpness β in (3/e², 3e²).
    No feature has a unit or names an arm, so one network serves any rates and any arms.
    """
    leader, lead = standing(belief, xp)
    variance = belief.sd**2
    ones = xp.ones_like(lead)
    # What one more pull would add to an arm's precision, relative to what it has.
    worth = variance / belief.noise**2
    features = [
        xp.arcsinh(lead),
        xp.exp(lead.clip(-30)),
        xp.arcsinh(xp.log(variance / (leader * variance).sum(0))),
        xp.arcsinh(xp.log1p(worth * (left - size)) - 2),
        xp.arcsinh(xp.log1p(worth * size) - 1),
        # How much of an arm's certainty is its own, and not borrowed from the others.
        xp.arcsinh(3 * worth * trials - 1.5),
        ones * xp.arcsinh(xp.log1p(worth.mean(0) * trials.sum(0)) - 1),
        ones * (xp.log(size / left) / 2 + 1),
        ones * (math.log(len(lead)) - 1.5),
        xp.arcsinh(xp.log(belief.noise / (leader * belief.noise).sum(0))),
    ]
    hidden = (xp.stack(features, -1) @ weights["in"] + weights["in_bias"]).clip(0)
    pools = [leader, softmax(2 * lead, xp), ones / len(lead)]
    for layer in itertools.takewhile(lambda n: f"own_{n}" in weights, itertools.count()):
        pooled = xp.concatenate([(pool[..., None] * hidden).sum(0) for pool in pools], -1)
        mixed = hidden @ weights[f"own_{layer}"] + pooled @ weights[f"pooled_{layer}"]
        hidden = hidden + mixed.clip(0)
    output = hidden @ weights["out"] / 4 + weights["out_bias"]
    # Both are bounded, so an arm that is far enough behind gets nothing.
    bonus = 3 * xp.tanh(output[..., 0] / 3)
    sharpness = xp.tanh(output[..., 1].mean(0) / 2)
    return softmax(3 * xp.exp(2 * sharpness) * (lead + bonus), xp)


class Splitter(NamedTuple):
    """The trained network, as a rule."""

    weights: Weights
    aim: str

    def shares(self, batch: Batch) -> PerArm:
        mean, sd, noise = batch.belief
        size = np.maximum(batch.size, batch.left / FINEST)
        # Without an origin or a unit, single precision is enough.
        relative = np.array([mean - mean.max(axis=0), sd, noise]) / noise.max(axis=0)
        trials, size, left = (
            x.astype(np.float32) for x in (batch.totals.trials, size, batch.left)
        )
        shares = shares_of(
            self.weights, Belief(*relative.astype(np.float32)), trials, size, left, np
        )
        shares = shares / shares.sum(axis=0, dtype=float)
        # What the last batch teaches can earn nothing more.
        is_last = (batch.size >= batch.left) & (self.aim == "reward")
        return np.where(is_last, leaders(batch.belief.mean), shares)
