import numpy as np
import pytest
from scipy import stats

from baselines.blind import Random
from baselines.priors.rewards import BetaRewards, NormalGammaRewards, UniformGaussianRewards
from baselines.tabular.psrl import PSRL
from baselines.tally import Tally
from data_gen.tasks.bandits import BernoulliBandit, GaussianBandit, NormalBandit
from data_gen.tasks.four_codes import FourCodes
from data_gen.tasks.linear_bandit import LinearBandit
from data_gen.tasks.random_mdp import RandomMDP
from data_gen.tasks.river import River
from tests.helpers import assert_mean, bandit_tally, play


def assert_exchangeable(truth, draw, other_draw):
    """Given the data, the truth is one more posterior draw: as near as any other."""
    assert_mean(draw - truth, 0, errors=4.5)
    assert_mean((draw - truth) ** 2 - (draw - other_draw) ** 2, 0, errors=4.5)


@pytest.mark.parametrize(
    "family",
    [
        BernoulliBandit(),
        GaussianBandit(),
        GaussianBandit(noise=2),
        NormalBandit(),
        LinearBandit(),
    ],
)
@pytest.mark.parametrize("pulls", [1, 40])
def test_bandit_posteriors_are_calibrated(family, pulls):
    tasks, _, tally = play(family, Random(), 20_000, pulls)
    prior, rng = family.problem().prior, np.random.default_rng(1)
    assert_exchangeable(tasks.mdps.rewards, prior.sample(tally, rng), prior.sample(tally, rng))


@pytest.mark.parametrize(
    "family", [River(), River(states=2), FourCodes(), RandomMDP(states=3, actions=2, noise=0.5)]
)
@pytest.mark.parametrize("episodes", [1, 10])
def test_mdp_posteriors_are_calibrated(family, episodes):
    tasks, _, tally = play(family, PSRL(), 8000, episodes)
    prior, rng = family.problem().prior, np.random.default_rng(1)
    for parts in zip(
        tasks.mdps, prior.sample(tally, rng), prior.sample(tally, rng), strict=True
    ):
        assert_exchangeable(*parts)


def test_normal_gamma_posterior_is_calibrated():
    rng, tasks, scale = np.random.default_rng(0), 20_000, 5.0
    noise = rng.exponential(size=(tasks, 1)) ** -0.5
    means = rng.normal(1, noise)
    rewards = scale * rng.normal(means, noise, (tasks, 3))
    tally, zeros = Tally.empty(tasks, 1, 1), np.zeros((tasks, 3), int)
    tally.add(zeros, zeros, rewards, zeros, where=zeros == 0)
    draws = np.hstack([NormalGammaRewards(scale).sample(tally, rng)[:, 0] for _ in range(9)])
    # The truth's rank among the draws is uniform.
    ranks = (draws < scale * means).sum(axis=1)
    assert_mean(np.eye(10)[ranks], 0.1, errors=4)


@pytest.mark.parametrize("mean", [-3.0, 0.1, 1.2, 40.0])
def test_truncated_normal_draws_hold_far_outside_the_interval(mean):
    tally = bandit_tally([9], [9 * mean], copies=5000)
    draws = UniformGaussianRewards(0.3).sample(tally, np.random.default_rng(0)).ravel()
    exact = stats.truncnorm(-mean / 0.1, (1 - mean) / 0.1, mean, 0.1)
    assert stats.kstest(draws, exact.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("counts", "sums"),
    [
        ([0, 0, 0], [0, 0, 0]),
        ([0, 3, 10], [0, 3, 4]),
        ([400, 90, 1], [400, 89, 1]),
        ([100_000, 50_000, 2], [70_000, 35_100, 1]),
    ],
)
@pytest.mark.parametrize("gaussian", [False, True])
def test_best_arm_matches_scipys_distributions(counts, sums, gaussian):
    def posterior(n, s):
        if not gaussian or n == 0:
            return stats.beta(1 + s, 1 + n - s)
        mean, sd = s / n, 0.3 / np.sqrt(n)
        return stats.truncnorm(-mean / sd, (1 - mean) / sd, mean, sd)

    arms = list(map(posterior, counts, sums))
    u = (np.arange(10_000) + 0.5) / 10_000
    exact = [
        np.prod([o.cdf(arm.ppf(u)) for o in arms if o is not arm], axis=0).mean()
        for arm in arms
    ]
    prior = UniformGaussianRewards(0.3) if gaussian else BetaRewards()
    assert prior.best_arm(bandit_tally(counts, sums))[0] == pytest.approx(exact, abs=1e-3)


def test_noise_free_arms_are_known_after_one_pull():
    tally = bandit_tally([1, 1, 0], [0.3, 0.8, 0])
    assert UniformGaussianRewards(0).best_arm(tally)[0] == pytest.approx(
        [0, 0.8, 0.2], abs=1e-4
    )


def test_tally_refuses_an_index_outside_its_spaces():
    one = np.ones(1, int)
    with pytest.raises(IndexError):
        Tally.empty(1, 2, 2).add(one, 2 * one, np.ones(1), one, where=one == 1)
