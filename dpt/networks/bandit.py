"""Our network in a bandit, without torch, whose import and calls take far longer than this.

With one state and one step there is no ξ and nothing to mask, so only the `layers` remain.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from baselines.compiling import njit
from baselines.protocol import Spaces
from dpt.networks import arrays, layers
from dpt.networks.arrays import Linear, Rows, linear, normalise, softmax
from dpt.networks.settings import Attention, Network, TallyNetwork, TransitionNetwork

Caches = Float[np.ndarray, "block 2 head token channel"]
Cache = Float[np.ndarray, "2 head token channel"]


class Blocks(NamedTuple):
    """One block's weights, or those of the context blocks and then the query blocks."""

    query: Linear
    key_value: Linear
    attention_out: Linear
    hidden: Linear
    hidden_out: Linear


class TallyWeights(NamedTuple):
    statistics: Linear
    budget: Linear
    query: Linear
    candidate: Linear
    answer: Linear
    head: Linear
    identity: Rows


class TransitionWeights(NamedTuple):
    transition: Linear
    budget: Linear
    query: Linear
    head: Linear


@njit()
def _block(stack: Blocks, index: int) -> Blocks:
    query, key_value, attention_out, hidden, hidden_out = stack
    return Blocks(
        query[index], key_value[index], attention_out[index], hidden[index], hidden_out[index]
    )


@njit()
def _store(block: Blocks, tokens: Rows, cache: Cache, start: int) -> None:
    _, heads, _, channels = cache.shape
    new = linear(block.key_value, tokens).reshape(len(tokens), 2, heads, channels)
    for part, head, token in np.ndindex(2, heads, len(tokens)):
        for channel in range(channels):
            cache[part, head, start + token, channel] = new[token, part, head, channel]


@njit(fastmath=True)
def _transform(block: Blocks, tokens: Rows, cache: Cache, start: int) -> Rows:
    """The tokens attend to each other, and to the first `start` in the cache."""
    normed, end, channels = normalise(tokens), start + len(tokens), cache.shape[-1]
    _store(block, normed, cache, start)
    queries, scale = linear(block.query, normed), np.float32(channels**-0.5)
    asked, attended = np.empty((len(tokens), channels), np.float32), np.empty_like(tokens)
    for head in range(cache.shape[1]):
        for token, channel in np.ndindex(asked.shape):
            asked[token, channel] = scale * queries[token, head * channels + channel]
        found = np.dot(softmax(np.dot(asked, cache[0, head, :end].T)), cache[1, head, :end])
        for token, channel in np.ndindex(asked.shape):
            attended[token, head * channels + channel] = found[token, channel]
    return layers.after_attention(arrays, block, tokens, attended)


@njit()
def _count_features(count: float) -> Rows:
    return layers.count_features(arrays, np.full((1, 1), count, np.float32))


@njit(fastmath=True)
def tally_policy(
    weights: TallyWeights,
    blocks: Blocks,
    context_layers: int,
    caches: Caches,
    counts: Float[np.ndarray, "task arm"],
    sums: Float[np.ndarray, "task arm"],
    left: float,
    temperature: float,
) -> Float[np.ndarray, "task arm"]:
    """`caches` is scratch space, and `left` counts the pulls to come."""
    logits, arms = np.empty(counts.shape), counts.shape[1]
    known = weights.identity + linear(weights.budget, _count_features(left))
    pulls, means = np.empty((arms, 1), np.float32), np.empty((arms, 1), np.float32)
    # Every move of an arm that was tried leads to the one state.
    moves = np.empty((arms, 4), np.float32)
    for task in range(len(counts)):
        for arm in range(arms):
            pulls[arm, 0], moves[arm] = counts[task, arm], min(counts[task, arm], 1)
            means[arm, 0] = sums[task, arm] / max(counts[task, arm], 1)
        features = arrays.join((layers.reward_features(arrays, pulls, means), moves))
        tokens = linear(weights.statistics, features) + known
        for index in range(context_layers):
            tokens = _transform(_block(blocks, index), tokens, caches[index], 0)
        tokens = normalise(tokens) if context_layers else tokens
        query = linear(weights.query, np.full((1, arms), 1 / arms, np.float32) @ tokens)
        for index in range(context_layers, len(caches)):
            block = _block(blocks, index)
            _store(block, tokens, caches[index], 0)
            query = _transform(block, query, caches[index], arms)
        answer = linear(weights.answer, normalise(query)).reshape(2, -1)
        candidates = linear(weights.candidate, tokens)
        chosen = layers.choose(arrays, weights.head, candidates, answer[:1], answer[1:])
        for arm in range(arms):
            logits[task, arm] = chosen[arm] / temperature
    return softmax(logits)


@njit(fastmath=True, boundscheck=True)
def transition_policy(
    weights: TransitionWeights,
    blocks: Blocks,
    caches: Float[np.ndarray, "task block 2 head token channel"],
    start: int,
    actions: Int[np.ndarray, "task pull"],
    rewards: Float[np.ndarray, "task pull"],
    left: float,
    temperature: float,
) -> Float[np.ndarray, "task arm"]:
    """These pulls join the `start` earlier ones in `caches`."""
    (tasks, pulls), arms = actions.shape, weights.head.shape[1]
    logits, end = np.empty((tasks, arms)), start + pulls
    asked = linear(weights.query, _count_features(float(end))) + linear(
        weights.budget, _count_features(left)
    )
    for task in range(tasks):
        features = np.zeros((pulls, 2 * arms), np.float32)
        for pull in range(pulls):
            arm = actions[task, pull]
            features[pull, arm], features[pull, arms + arm] = 1, rewards[task, pull]
        tokens, query = linear(weights.transition, features), asked
        for index in range(caches.shape[1]):
            block = _block(blocks, index)
            _store(block, tokens, caches[task, index], start)
            query = _transform(block, query, caches[task, index], end)
        chosen = linear(weights.head, normalise(query))
        for arm in range(arms):
            logits[task, arm] = chosen[0, arm] / temperature
    return softmax(logits)


def serves(settings: Network, reads_features: bool, spaces: Spaces) -> bool:
    if not (spaces.is_bandit and isinstance(settings, Attention)) or reads_features:
        return False
    others = settings.positions, settings.distinct, settings.window, settings.each_step
    is_plain = type(settings) is TransitionNetwork and not settings.context_layers
    return type(settings) is TallyNetwork or (is_plain and not any(others))


def arrange(
    stored: Mapping[str, np.ndarray], settings: Attention
) -> tuple[TallyWeights | TransitionWeights, Blocks]:
    """Lay out a model's weights. Inputs that a bandit holds fixed go into the biases."""

    def layer(name: str, inputs: slice = slice(None), fixed: Any = 0) -> Linear:
        weight, bias = stored[f"{name}.weight"].T[inputs], stored[f"{name}.bias"] + fixed
        return np.ascontiguousarray(np.vstack([weight, bias]), np.float32)

    names = [f"context_blocks.{index}" for index in range(settings.context_layers)]
    names += [f"query_blocks.{index}" for index in range(settings.query_layers)]
    blocks = Blocks(
        *(np.stack([layer(f"{n}.{part}") for n in names]) for part in Blocks._fields)
    )
    step, head = stored["encoding.step.weight"][0], layer("encoding.head")
    budget = np.zeros((layers.COUNT_FEATURES + 1, settings.width), np.float32)
    budget = layer("encoding.budget") if settings.budget else budget
    if settings.context == "tally":
        return TallyWeights(
            layer("encoding.statistics"),
            budget,
            layer("encoding.query", slice(settings.width), step),
            layer("encoding.candidate", fixed=stored["encoding.precedent.bias"]),
            layer("encoding.answer"),
            head,
            np.array(stored["encoding.identity.weight"], np.float32),
        ), blocks
    # The state and the next state are each a 1.
    arms, states = head.shape[1], stored["encoding.transition.weight"][:, -2:].sum(axis=1)
    amount = slice(1 + arms, 1 + arms + layers.COUNT_FEATURES)
    query = layer("encoding.query", amount, step + stored["encoding.query.weight"][:, 0])
    transition = layer("encoding.transition", slice(2 * arms), states)
    return TransitionWeights(transition, budget, query, head), blocks
