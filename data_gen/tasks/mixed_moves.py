"""The moves of `mixed_mdp`: a skeleton of intended successors, and the ways that it slips."""

import math

import numpy as np
from jaxtyping import Float, Int

Skeleton = Int[np.ndarray, "state action"]
Moves = Float[np.ndarray, "state action next_state"]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def draw_moves(
    rng: np.random.Generator, states: int, actions: int, horizon: int | None
) -> Moves:
    kinds = ("branches", "grid", "graph", "scattered", "descent")
    kind = kinds[rng.choice(5, p=[0.27, 0.33, 0.12, 0.2, 0.08])]
    if kind == "scattered" or states < 3:
        return _scattered(rng, states, actions)
    if kind == "descent" and horizon and horizon > 1:
        skeleton = _descent(rng, states, actions, horizon)
    elif kind == "grid" and states > 5:
        skeleton = _grid(rng, states, actions)
    elif kind == "graph":
        skeleton = _graph(rng, states, actions)
    else:
        skeleton = _branches(rng, states, actions)
    return _slipping(rng, skeleton)


def _branches(rng: np.random.Generator, states: int, actions: int) -> Skeleton:
    """Chains that leave a hub. One action goes on, and the others fall back or stay."""
    count = 1 if rng.random() < 0.55 else rng.integers(2, min(max(actions, 2), states - 1) + 1)
    firsts = np.sort(np.append(1, rng.permutation(np.arange(2, states))[: count - 1]))
    state = np.arange(states)
    onward = state + 1
    back = np.maximum(state - 1, 0)
    tips = np.append(firsts[1:] - 1, states - 1)
    # Going on from a chain's tip either stays there or returns to the hub.
    onward[tips] = tips if rng.random() < 0.6 else 0
    back[firsts] = 0
    hub = np.zeros_like(state)
    choices = np.stack([onward, back, hub, state], axis=-1)
    skeleton = choices[:, [0, *rng.choice(4, actions - 1, p=[0.05, 0.4, 0.4, 0.15])]]
    for first, tip in zip(firsts, tips, strict=True):
        if count > 1 and rng.random() < 0.3:
            skeleton[first : tip + 1] = onward[first : tip + 1, None]
    skeleton[0, :count] = firsts[:actions]
    return skeleton


def _grid(rng: np.random.Generator, states: int, actions: int) -> Skeleton:
    """Floors of one plan, with walls. On each, one cell leads to the next, as a key would."""
    floors = 1 if rng.random() < 0.7 else rng.integers(1, min(states // 6, 8) + 1)
    cells = states // floors
    width = max(round(cells**0.5 * log_uniform(rng, 0.7, 1.8)), 2)
    cell = np.arange(cells)
    steps = np.array([[0, 1], [1, 0], [0, -1], [-1, 0], *[[0, 0]] * actions])[:actions]
    row = cell[:, None] // width + steps[:, 0]
    column = cell[:, None] % width + steps[:, 1]
    if actions < 4:
        # Some directions are missing, so the edges wrap around.
        row %= math.ceil(cells / width)
        column %= width
    target = row * width + column
    is_open = (row >= 0) & (column >= 0) & (column < width) & (target < cells)
    walls = np.triu(rng.random((cells, cells)) < rng.uniform(-0.3, 0.35))
    is_open &= ~(walls | walls.T)[cell[:, None], target.clip(0, cells - 1)]
    plan = np.where(is_open, target, cell[:, None])
    # The first state need not lie in a corner.
    shift = rng.integers(cells)
    names = np.roll(cell, shift) if rng.random() < 0.35 else cell
    plan = names[plan][names.argsort()]
    skeleton = np.zeros((states, actions), int)
    for floor in range(floors):
        own = plan + floor * cells
        key = rng.integers(cells)
        if floor + 1 < floors and actions > 4:
            own[key, rng.integers(4, actions)] += cells
        elif floor + 1 < floors:
            own[plan == key] += cells
        skeleton[floor * cells : (floor + 1) * cells] = own
    return skeleton


def _graph(rng: np.random.Generator, states: int, actions: int) -> Skeleton:
    """Random successors, anywhere or nearby."""
    reach = round(log_uniform(rng, 1, states))
    hops = rng.integers(-reach, round(reach * rng.uniform(0.5, 1)) + 2, (states, actions))
    return (np.arange(states)[:, None] + hops).clip(0, states - 1)


def _descent(rng: np.random.Generator, states: int, actions: int, horizon: int) -> Skeleton:
    """Every move goes down a row, and an action shifts the column."""
    rows = min(horizon, max(round(states**0.5 * rng.uniform(1, 2)), 2))
    width = math.ceil(states / rows)
    row, column = np.divmod(np.arange(states), width)
    shifts = np.append([1, -1], rng.integers(-1, 2, actions - 2))
    target = (row[:, None] + 1) * width + (column[:, None] + shifts).clip(0, width - 1)
    return np.where(target < states, target, 0)


def _scattered(rng: np.random.Generator, states: int, actions: int) -> Moves:
    """Dirichlet rows over some states, anywhere or in a band that mostly leads back."""
    shape = (states, actions, states)
    state = np.arange(states)
    distance = state - state[:, None, None]
    if rng.random() < 0.5:
        allowed = rng.random(shape) * states < log_uniform(rng, 1.5, 2 * states)
    else:
        behind = log_uniform(rng, 1, states + 1)
        ahead = log_uniform(rng, 1, states / 4 + 2)
        allowed = np.broadcast_to((-behind <= distance) & (distance <= ahead), shape)
    weights = allowed * (rng.gamma(log_uniform(rng, 0.1, 3), size=shape) + 1e-12)
    weights[state, :, rng.integers(states, size=states)] += 1e-30
    return weights / weights.sum(axis=-1, keepdims=True)


def _slipping(rng: np.random.Generator, skeleton: Skeleton) -> Moves:
    states, actions = skeleton.shape
    meant = np.eye(states)[skeleton]
    stay = np.eye(states)[:, None]
    # Where a slip leads.
    others = [
        # Where a random action would.
        meant.mean(axis=1, keepdims=True),
        # To either side.
        (np.roll(meant, 1, axis=1) + np.roll(meant, -1, axis=1)) / 2,
        stay,
        0.8 * stay + 0.2 * np.roll(meant, -1, axis=1),
        # Back to the first state.
        np.eye(states)[0],
    ]
    other = others[rng.choice(5, p=[0.2, 0.33, 0.25, 0.12, 0.1])]
    # The chance of a slip.
    slips = [
        np.zeros((1, 1)),
        rng.uniform(0.02, 0.7, (1, 1)),
        # Only the first action slips, or each pair in its own degree.
        rng.uniform(0.1, 0.8, (states, 1)) * (np.arange(actions) == 0),
        rng.random((states, actions)),
        # A few states, often with the first, are hard to leave.
        (1 - 0.005 ** rng.random((states, actions)))
        * (rng.random(states) < 1 / states + 0.6 * (np.arange(states) == 0))[:, None],
    ]
    slip = slips[rng.choice(5, p=[0.36, 0.33, 0.11, 0.14, 0.06])][..., None]
    return (1 - slip) * meant + slip * other
