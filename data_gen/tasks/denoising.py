"""From noisy success counts to plausible true rates, by a hierarchical model.

A task's log-odds are N(μ, Σ), and its successes binomial. Σ carries what the arms share.
"""

import numpy as np
from jaxtyping import Float

Counts = Float[np.ndarray, "task arm"]
BURN_IN = 500
DRAWS = 64
THINNING = 8
# The scale of Σ's inverse-Wishart prior: small, so that arms can prove nearly alike.
PRIOR_VARIANCE = 0.02


def posterior_log_odds(
    trials: Counts, successes: Counts, rng: np.random.Generator
) -> Float[np.ndarray, "draw task arm"]:
    """Sample by Metropolis within Gibbs (Gelman et al. 2013, chapter 11)."""
    from scipy.stats import invwishart  # Slow to import, and every command imports this.

    tasks, arms = trials.shape
    rate = (successes + 0.5) / (trials + 1)
    x = np.log(rate / (1 - rate))
    information = trials * rate * (1 - rate)
    kept = []
    for sweep in range(BURN_IN + DRAWS * THINNING):
        centred = x - x.mean(axis=0)
        scatter = centred.T @ centred + PRIOR_VARIANCE * np.eye(arms)
        covariance = invwishart.rvs(tasks + arms, scatter, random_state=rng)
        # μ's prior is N(0, 3²), which keeps an arm that never paid from drifting away.
        precision = np.linalg.inv(covariance)
        spread = np.linalg.inv(tasks * precision + np.eye(arms) / 9)
        mean = spread @ precision @ x.sum(axis=0)
        mean += np.linalg.cholesky(spread) @ rng.standard_normal(arms)

        # Correlated arms can hardly move one at a time, so they also move all together.
        for direction in (*np.eye(arms), np.ones(arms)):
            pull = precision @ direction
            moved = np.flatnonzero(direction)
            stiffness = direction @ pull
            step = (
                2.4 * rng.standard_normal(tasks) / np.sqrt(stiffness + information @ direction)
            )
            old = x[:, moved]
            new = x[:, moved] + step[:, None]
            change = trials[:, moved] * (np.logaddexp(0, old) - np.logaddexp(0, new))
            gain = (change + successes[:, moved] * step[:, None]).sum(axis=-1)
            gain -= step * ((x - mean) @ pull) + stiffness * step**2 / 2
            x[:, moved] = np.where((gain > -rng.standard_exponential(tasks))[:, None], new, old)
        if sweep >= BURN_IN and sweep % THINNING == 0:
            kept.append(x.astype(np.float32))
    return np.stack(kept)
