"""One-task NumPy loops, as one would first write them. The benchmark's yardstick."""

import numpy as np


def psrl(transitions, rewards, horizon, episodes, rng):
    """Return the total reward of PSRL with Dirichlet(1/S) and Beta(1, 1) priors."""
    states, actions = rewards.shape
    next_counts, paid = np.zeros((states, actions, states)), np.zeros((states, actions))
    for _ in range(episodes):
        model = rng.gamma(1 / states + next_counts)
        model /= model.sum(axis=-1, keepdims=True)
        means = rng.beta(1 + paid, 1 + next_counts.sum(axis=-1) - paid)
        q = _plan(model, means, horizon)
        state = 0
        for step in range(horizon):
            action = _argmax(q[step][state], rng)
            next_state = rng.choice(states, p=transitions[state, action])
            next_counts[state, action, next_state] += 1
            paid[state, action] += rng.random() < rewards[state, action]
            state = next_state
    return paid.sum()


def _plan(transitions, rewards, horizon):
    q, values = [], np.zeros(len(rewards))
    for _ in range(horizon):
        q.append(rewards + transitions @ values)
        values = q[-1].max(axis=-1)
    return q[::-1]


def _argmax(values, rng):
    best = np.flatnonzero(values == values.max())
    return best[0] if len(best) == 1 else rng.choice(best)
