"""Predictive checks: could a task of this family have given these counts?"""

import numpy as np
from jaxtyping import Float
from scipy.special import chdtr, chdtrc, rel_entr

from baselines.compiling import njit
from baselines.priors.base import BanditPrior, MDPPrior, Prior
from baselines.priors.linear import LinearArms
from baselines.priors.rewards import MIN_NOISE, GaussianRewards, UniformGaussianRewards
from baselines.tally import Tally
from data_gen.seeding import stream
from dpt.policy.assumed_task import AssumedTask

# The p-value that rejects a history. A loop looks at every step, and even over a million
# steps of a true task, this errs less than once in a million runs.
UNLIKELY = 1e-10
# Rounded rewards may well repeat, so fewer degrees of freedom say nothing about the noise.
FEWEST_REPEATS = 10
# The misfit per step that rounded rewards, or a posterior on a grid, can cause.
ROUNDING = 0.005
Totals = Float[np.ndarray, "1 state action"]


def other_noise(tally: Tally, noise: float) -> float | None:
    """Return the rewards' standard deviation, if it cannot be `noise`.

    With noise σ, Σ (r − its pair's mean)²/σ² is χ², with a degree of freedom for each repeat.
    """
    repeats, squares, least, most = _spread(*tally[:3])
    if repeats < FEWEST_REPEATS:
        return None
    floor = repeats * _precision(least, most) ** 2
    statistic = (squares + floor) / (noise**2 + floor / repeats)
    p = min(chdtr(repeats, statistic), chdtrc(repeats, statistic))
    return float(np.sqrt(squares / repeats)) if p < UNLIKELY else None


def implausible_rewards(
    assumed: AssumedTask, prior: Prior, tally: Tally, fitted_noise: float | None = None
) -> str | None:
    """Test Gaussian rewards: their noise, unless that has been fitted, and then their means."""
    if (noise := assumed.noise) is None:
        return None
    if fitted_noise is not None:
        return _implausible_means(assumed, prior, tally, max(noise, fitted_noise))
    is_already_tested = assumed.has_pulls and isinstance(prior, BanditPrior)
    if not is_already_tested and (found := other_noise(tally, noise)) is not None:
        return f"its noise is {noise:g}, and these rewards' is {found:.3g}"
    return _implausible_means(assumed, prior, tally, noise)


def _implausible_means(
    assumed: AssumedTask, prior: Prior, tally: Tally, noise: float
) -> str | None:
    """Test Σ (r̄ − μ)²/Var(r̄ − μ) over the tried pairs against χ².

    μ is the prior's mean or, if the prior is a range, the point of it that is nearest r̄.
    """
    _, _, least, most = _spread(*tally[:3])
    is_normal = isinstance(prior, GaussianRewards) and assumed.problem.prior
    has_range = not (is_normal or isinstance(prior, LinearArms))
    low, high = mean_range(assumed) if has_range else (np.inf, -np.inf)
    # This also holds where nothing was tried.
    if low <= least and most <= high:
        return None
    tried = tally.counts > 0
    means = tally.mean_rewards()[tried]
    errors = noise**2 / tally.counts[tried] + _precision(least, most) ** 2
    if isinstance(prior, LinearArms):
        features = prior.features[tried[0, 0]]
        covariance = prior.variance * features @ features.T + np.diag(errors)
        statistic = means @ np.linalg.solve(covariance, means)
        expected = f"linear in the arms' features, with {prior}"
    elif is_normal and isinstance(prior, GaussianRewards):
        statistic = ((means - prior.location) ** 2 / (prior.variance + errors)).sum()
        expected = str(prior)
    else:
        statistic = ((means - means.clip(low, high)) ** 2 / errors).sum()
        expected = f"between {low:.4g} and {high:.4g}"
    if chdtrc(len(means), statistic) >= UNLIKELY:
        return None
    return f"its means are {expected}, and these go from {least:.4g} to {most:.4g}"


def implausible_errors(squared_errors: float, pulls: int, noise: float) -> str | None:
    """Test a regression's errors of prediction, whose squares sum to σ²·χ²(pulls)."""
    squares = squared_errors / noise**2
    too_small = (
        pulls >= FEWEST_REPEATS and noise > MIN_NOISE and chdtr(pulls, squares) < UNLIKELY
    )
    too_large = pulls > 0 and chdtrc(pulls, squares) < UNLIKELY
    if not (too_small or too_large):
        return None
    return (
        f"its means are linear, with noise {noise:g}, and these rewards stray from that "
        f"{np.sqrt(squares / pulls):.3g} times as far as they should"
    )


def mean_range(assumed: AssumedTask) -> tuple[float, float]:
    """Of a user's family, records keep only the rewards' range, which allows for noise."""
    if isinstance(prior := assumed.problem.prior, UniformGaussianRewards):
        return prior.offset, prior.offset + 1
    low, high = assumed.facts["reward_range"] or (-np.inf, np.inf)
    # That range is rounded to six digits.
    margin = 7 * (assumed.noise or 0) - 1e-5 * max(-low, high)
    return low + margin, high - margin


def implausible_steps(assumed: AssumedTask, prior: MDPPrior, tally: Tally) -> str | None:
    """A G-test against one posterior draw, which fits the counts as well as the truth does.

    G = 2·Σ n·KL(observed outcomes ‖ the draw's) over the pairs, each tried n times, is χ².
    """
    if not tally.counts.any():
        return None
    try:
        with np.errstate(invalid="ignore", divide="ignore"):
            drawn = prior.sample(tally, stream(0, "advice", "check"))
    except FloatingPointError:
        return "none of its tasks makes all of these moves"
    counts = tally.counts
    means = tally.mean_rewards()
    misfit: Float[np.ndarray, "1 state action"]
    misfit = rel_entr(tally.frequencies(), drawn.transitions).sum(axis=-1)
    if assumed.problem.binary_rewards:
        misfit += rel_entr(means, drawn.rewards) + rel_entr(1 - means, 1 - drawn.rewards)
    elif bounds := assumed.facts["reward_range"]:
        # Hoeffding's bound stands in for the likelihood.
        misfit += 2 * ((means - drawn.rewards) / np.ptp(bounds)) ** 2
    excess = 2 * counts * np.where(counts > 0, misfit - ROUNDING, 0).clip(0)
    cells = np.count_nonzero(drawn.transitions[counts > 0]) + np.count_nonzero(counts)
    if chdtrc(cells, excess.sum()) >= UNLIKELY:
        return None
    _, state, action = np.unravel_index(excess.argmax(), excess.shape)
    return f"none of its tasks answers action {assumed.names[action]} in state {state} this way"


@njit()
def _spread(counts: Totals, sums: Totals, squares: Totals) -> tuple[float, float, float, float]:
    """Return the degrees of freedom, the squared deviations, and the least and most mean."""
    repeats = 0.0
    deviations = 0.0
    least = np.inf
    most = -np.inf
    for pair in np.ndindex(counts.shape):
        if counts[pair] > 0:
            mean = sums[pair] / counts[pair]
            repeats += counts[pair] - 1
            deviations += squares[pair] - sums[pair] * mean
            least = min(least, mean)
            most = max(most, mean)
    return repeats, max(deviations, 0.0), least, most


def _precision(least: float, most: float) -> float:
    """How far even noise-free rewards with such means may stray, once written down."""
    return max(MIN_NOISE, 1e-5 * max(-least, most))
