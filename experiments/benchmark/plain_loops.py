"""One-task NumPy loops, as one would first write them: the benchmark's yardsticks.

Each takes one task's true arrays, plays it with Bernoulli rewards, and returns its total.
"""

import numpy as np

HORIZON = 20


def ucb1(transitions, rewards, steps, rng):
    def choose(pulls, wins, time):
        bound = wins / np.maximum(pulls, 1) + np.sqrt(2 * np.log(time) / np.maximum(pulls, 1))
        return _argmax(np.where(pulls == 0, np.inf, bound), rng)

    return _play_bandit(rewards[0], steps, choose, rng)


def thompson(transitions, rewards, steps, rng):
    def choose(pulls, wins, time):
        return rng.beta(1 + wins, 1 + pulls - wins).argmax()

    return _play_bandit(rewards[0], steps, choose, rng)


def ids(transitions, rewards, steps, rng):
    x, arms = (np.arange(128) + 0.5) / 128, np.arange(rewards.size)

    def choose(pulls, wins, time):
        f = x ** wins[:, None] * (1 - x) ** (pulls - wins)[:, None]
        f /= f.sum(axis=1, keepdims=True)
        below = f.cumsum(axis=1) - f / 2 + 1e-300
        w = f / below * below.prod(axis=0)
        alpha = w.sum(axis=1) + 1e-300
        m = ((x * f).cumsum(axis=1) - x * f / 2) / below @ w.T / alpha
        m[arms, arms] = w @ x / alpha
        alpha /= alpha.sum()
        delta, gain = (
            (m.diagonal() - m) @ alpha,
            (m - (m @ alpha)[:, None]) ** 2 @ alpha + 1e-30,
        )
        (d1, d2), (g1, g2) = np.meshgrid(delta, delta), np.meshgrid(gain, gain)
        with np.errstate(all="ignore"):
            q = np.nan_to_num(d2 / (d1 - d2) - 2 * g2 / (g1 - g2)).clip(0, 1)
        ratio = (q * d1 + (1 - q) * d2) ** 2 / (q * g1 + (1 - q) * g2)
        second, first = np.unravel_index(ratio.argmin(), ratio.shape)
        return first if rng.random() < q[second, first] else second

    return _play_bandit(rewards[0], steps, choose, rng)


def psrl(transitions, rewards, steps, rng):
    def plan(moves, paid, steps_left):
        model = rng.gamma(1 / len(moves) + moves)
        model /= model.sum(axis=-1, keepdims=True)
        means = rng.beta(1 + paid, 1 + moves.sum(axis=-1) - paid)
        return _backward(lambda values, left: means + model @ values, len(moves), steps_left)

    return _play_mdp(transitions, rewards, steps, plan, rng)


def mbie_eb(transitions, rewards, steps, rng):
    def plan(moves, paid, steps_left):
        counts = moves.sum(axis=-1)
        n, untried = np.maximum(counts, 1), counts == 0
        model, means = moves / n[..., None], paid / n + 0.1 / np.sqrt(n)
        return _backward(
            lambda values, left: np.where(untried, left, means + model @ values),
            len(moves),
            steps_left,
        )

    return _play_mdp(transitions, rewards, steps, plan, rng, every_step=True)


def ucrl2(transitions, rewards, steps, rng):
    def plan(moves, paid, steps_left):
        counts, (states, actions) = moves.sum(axis=-1), paid.shape
        n, time = np.maximum(counts, 1), counts.sum() + 1
        means = paid / n + 0.03 * np.sqrt(3.5 * np.log(40 * states * actions * time) / n)
        means = np.where(counts == 0, 1, np.minimum(means, 1))
        radius = 0.03 * np.sqrt(14 * states * np.log(40 * actions * time) / n)

        def backup(values, left):
            order = values.argsort()
            below = (moves[..., order[:-1]] / n[..., None]).cumsum(axis=-1)
            kept = np.maximum(below - radius[..., None] / 2, 0)
            return means + values.max() - kept @ np.diff(values[order])

        return _backward(backup, states, steps_left)

    return _play_mdp(transitions, rewards, steps, plan, rng)


def q_learning(transitions, rewards, steps, rng):
    q, total = np.zeros((HORIZON + 1, *rewards.shape)), 0
    for _ in range(steps // HORIZON):
        state = 0
        for step in range(HORIZON):
            explore = rng.random() < 0.1
            action = rng.integers(rewards.shape[1]) if explore else _argmax(q[step, state], rng)
            next_state, reward = _step(transitions, rewards, state, action, rng)
            target = reward + q[step + 1, next_state].max()
            q[step, state, action] += 0.1 * (target - q[step, state, action])
            state, total = next_state, total + reward
    return total


def _play_bandit(means, steps, choose, rng):
    pulls, wins = np.zeros((2, len(means)))
    for time in range(1, steps + 1):
        arm = choose(pulls, wins, time)
        pulls[arm] += 1
        wins[arm] += rng.random() < means[arm]
    return wins.sum()


def _play_mdp(transitions, rewards, steps, plan, rng, every_step=False):
    moves, paid = np.zeros_like(transitions), np.zeros_like(rewards)
    for _ in range(steps // HORIZON):
        state = 0
        for steps_left in range(HORIZON, 0, -1):
            if every_step or steps_left == HORIZON:
                q = plan(moves, paid, steps_left)
            action = _argmax(q[steps_left - 1][state], rng)
            next_state, reward = _step(transitions, rewards, state, action, rng)
            moves[state, action, next_state] += 1
            paid[state, action] += reward
            state = next_state
    return paid.sum()


def _step(transitions, rewards, state, action, rng):
    next_state = rng.choice(len(rewards), p=transitions[state, action])
    return next_state, int(rng.random() < rewards[state, action])


def _backward(backup, states, steps):
    """Return Q for one step left, two steps left, and so on."""
    q, values = [], np.zeros(states)
    for left in range(1, steps + 1):
        q.append(backup(values, left))
        values = q[-1].max(axis=-1)
    return q


def _argmax(values, rng):
    best = np.flatnonzero(values == values.max())
    return best[0] if len(best) == 1 else rng.choice(best)
