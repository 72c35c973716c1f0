"""Comparing arms within periods, such as days or segments, that each have their own base rate.

The model is g(mean of arm a in period d) = base_d + effect_a. For rates, g is the log-odds.
For amounts, which come in units of their noise, g is the identity.

The result is each arm's effective totals: those of a steady test that would tell us as much.
Every prior, posterior and agent can then read them as it reads plain totals.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import chdtrc, expit, logit, ndtr

PerCell = Float[np.ndarray, "period arm"]
PerArm = Float[np.ndarray, " arm"]
PerPair = Float[np.ndarray, "arm arm"]

# If two arms ran at wholly different times, ordinary drift parts their log-odds by about this.
DRIFT = 0.18
# Two priors keep the fit finite where an arm has no success or shares no period with another.
# Each is worth about one success over the whole test.
EFFECT_SD = 2.0
BASE_SD = 0.5
# With so many successes for each arm, a drift too small to see can bias as much as chance does.
DRIFT_SUCCESSES = 300
# The p-value at which the base rate is as likely to have moved as not.
DRIFT_P_VALUE = 0.01


class Fit(NamedTuple):
    bases: Float[np.ndarray, " period"]
    effects: PerArm
    # Of each effect, if the base rates were known.
    own_information: PerArm
    # Of the effects, given that the base rates are estimated too.
    information: PerPair
    # Observed sums less fitted ones.
    residuals: PerArm


def effective_totals(trials: PerCell, sums: PerCell, is_rate: bool) -> tuple[PerArm, PerArm]:
    """Return trials n and sums y whose likelihood has the model's slope and curvature.

    With m_a the arm's fitted mean in an average period, and v_a the variance of its effect,
    n_a = 1 / (v_a Var(outcome | m_a)) and y_a = n_a m_a + residual_a.
    """
    arm_trials = trials.sum(axis=0)
    arm_sums = sums.sum(axis=0)
    is_tried = arm_trials > 0
    if len(trials) < 2 or is_tried.sum() < 2:
        return arm_trials, arm_sums
    trials = trials[:, is_tried]
    sums = sums[:, is_tried]
    fit = _fit(trials, sums, is_rate)
    variances = _independent_variances(fit)
    traffic = trials.sum(axis=1) / trials.sum()
    if is_rate:
        means = expit(logit(traffic @ expit(fit.bases)) + fit.effects)
        count = 1 / (variances * means * (1 - means))
        total = (count * means + fit.residuals).clip(0, count)
    else:
        count = 1 / variances
        total = count * (traffic @ fit.bases + fit.effects) + fit.residuals
    arm_trials[is_tried] = count
    arm_sums[is_tried] = total
    return arm_trials, arm_sums


def worth_under_drift(trials: PerArm, information: PerArm) -> PerArm:
    """Return the share of its trials that each arm keeps, if we do not know when they came.

    An arm with fewer trials than the largest probably had them at other times. Its log-odds
    gain the variance DRIFT² u, where the unevenness u = (n_max - n) / (n_max + n).
    """
    both = trials.max() + trials
    # An even split at random leaves gaps of up to three standard deviations.
    gap = (trials.max() - trials - 3 * np.sqrt(both)).clip(0)
    unevenness = gap / np.maximum(both, 1)
    return 1 / (1 + information * DRIFT**2 * unevenness)


def drift_weight(trials: PerCell, successes: PerCell, pulls_left: float) -> float:
    """Return how much a split must allow for a moving base rate, from 0 to 1.

    Allowing for it costs conversions, and gains nothing in a small test whose rate looks
    steady. The weight is 1 - (1 - size)(1 - moved), where

        size = x² / (1 + x²), with x the whole test's successes for each arm / DRIFT_SUCCESSES
        moved = DRIFT_P_VALUE / (DRIFT_P_VALUE + p), with p from a χ² test of steady rates
    """
    periods, arms = trials.shape
    rate = successes.sum() / max(trials.sum(), 1)
    x = min(rate, 1 - rate) * (trials.sum() + pulls_left) / arms / DRIFT_SUCCESSES
    size = x**2 / (1 + x**2)
    if periods < 2:
        return size
    rates = (successes.sum(axis=0) + 0.5) / (trials.sum(axis=0) + 1)
    surplus = successes.sum(axis=1) - trials @ rates
    statistic = (surplus**2 / (trials @ (rates * (1 - rates)))).sum()
    moved = DRIFT_P_VALUE / (DRIFT_P_VALUE + chdtrc(periods - 1, statistic))
    return 1 - (1 - size) * (1 - moved)


def _fit(trials: PerCell, sums: PerCell, is_rate: bool) -> Fit:
    """Newton's method, with the base rates eliminated by the Schur complement."""
    period_trials = trials.sum(axis=1)
    period_sums = sums.sum(axis=1)
    traffic = period_trials / period_trials.sum()
    if is_rate:
        bases = logit((period_sums + 0.5) / (period_trials + 1))
        level = logit((period_sums.sum() + 0.5) / (period_trials.sum() + 1))
        effect_precision = EFFECT_SD**-2
    else:
        bases = period_sums / period_trials
        level = traffic @ bases
        reach = np.ptp(sums[trials > 0] / trials[trials > 0])
        effect_precision = (EFFECT_SD * (1 + reach)) ** -2
    # All the periods share one prior's worth, since a trend moves them together.
    base_precision = traffic / (BASE_SD**2 + traffic @ (bases - level) ** 2)
    effects = np.zeros(trials.shape[1])

    for _ in range(100):
        means = bases[:, None] + effects
        weights = trials
        if is_rate:
            means = expit(means)
            weights = trials * means * (1 - means)
        residuals = sums - trials * means
        base_slope = residuals.sum(axis=1) - base_precision * (bases - level)
        base_curvature = weights.sum(axis=1) + base_precision
        shares = weights / base_curvature[:, None]
        # The small excess keeps the matrix invertible despite rounding.
        information = np.diag(weights.sum(axis=0) * (1 + 1e-9)) - weights.T @ shares
        fit = Fit(bases, effects, weights.sum(axis=0), information, residuals.sum(axis=0))

        slope = fit.residuals - effect_precision * effects - base_slope @ shares
        curvature = information + effect_precision * np.eye(len(effects))
        effect_step = np.linalg.solve(curvature, slope)
        base_step = base_slope / base_curvature - shares @ effect_step
        longest = np.abs(base_step[:, None] + effect_step).max()
        if longest < 1e-6:
            break
        # Far from the mode, a whole step in log-odds can overshoot.
        damping = min(1, 1.5 / longest) if is_rate else 1
        bases = bases + damping * base_step
        effects = effects + damping * effect_step
    return fit


def _independent_variances(fit: Fit) -> PerArm:
    """Return v such that v_a + v_b is near V_ab, the variance of effect_a - effect_b.

    With two arms, or steady shares, the match is exact. Otherwise v minimises
    Σ w_a w_b KL(N(0, V_ab) ‖ N(0, v_a + v_b)), where w is about an arm's chance of being best.
    So the comparisons that decide the test are kept, and overconfidence costs the most.
    """
    covariance = np.linalg.inv(fit.information)
    own = 1 / fit.own_information
    target = np.diag(covariance)[:, None] + np.diag(covariance) - 2 * covariance
    # No arm is known better than its own trials allow.
    target = np.maximum(target, own[:, None] + own)
    leads = (fit.effects[:, None] - fit.effects) / np.sqrt(target)
    contention = ndtr(leads.min(axis=1)) + 1e-3
    weights = np.outer(contention, contention)
    np.fill_diagonal(weights, 0)

    variances = own
    for _ in range(50):
        fitted = variances[:, None] + variances
        # At the minimum, this ratio is 1 for every arm that is above its bound.
        ratio = (weights * target / fitted**2).sum(axis=1) / (weights / fitted).sum(axis=1)
        previous = variances
        variances = np.maximum(variances * ratio, own)
        if np.abs(variances / previous - 1).max() < 1e-3:
            break
    return variances
