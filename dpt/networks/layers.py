"""The arithmetic of our network's layers, on torch's tensors or on NumPy's arrays.

`xp` holds the operations: `blocks.TORCH`, or the module `arrays`, with which Numba compiles it.
"""

from typing import Any

from baselines.compiling import shared

Array = Any
COUNT_FEATURES = 6


@shared(fastmath=True)
def count_features(xp: Any, counts: Array) -> Array:
    """Describe a count as n/(n + k), for k = 1, 4, …, 1024, along its last axis of one.

    Together these follow log n, but they level off, so a run longer than any in
    training still gives familiar inputs.
    """
    return counts / (counts + xp.powers_of_four(COUNT_FEATURES, counts))


@shared(fastmath=True)
def reward_features(xp: Any, counts: Array, means: Array) -> Array:
    amount = count_features(xp, counts)
    # A single reward can settle a question that a mean hardly shows.
    ever_paid = xp.tanh(means * counts)
    return xp.join((amount, amount * means, means, ever_paid))


@shared(fastmath=True)
def after_attention(xp: Any, block: Any, tokens: Array, attended: Array) -> Array:
    tokens = tokens + xp.linear(block.attention_out, attended)
    hidden = xp.gelu(xp.linear(block.hidden, xp.normalise(tokens)))
    return tokens + xp.linear(block.hidden_out, hidden)


@shared(fastmath=True)
def choose(xp: Any, head: Any, candidates: Array, gain: Array, shift: Array) -> Array:
    """Read each action's logit from its own token."""
    return xp.linear(head, xp.gelu(candidates * xp.plus_one(gain) + shift))[..., 0]
