import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from baselines.bandit import calibration
from baselines.bandit.bayes_optimal import BayesOptimal, _has_at_most, _solve, optimal_value
from baselines.bandit.gittins import Gittins
from baselines.bandit.ids import IDS, best_mixture
from baselines.bandit.thompson import OptimisticThompson, SharpenedThompson
from baselines.bandit.ucb import KLUCB, LCB, UCB1, BayesUCB
from baselines.errors import InputError
from baselines.priors.rewards import BetaRewards, GaussianRewards, UniformGaussianRewards
from baselines.protocol import Situation, Transition
from data_gen.tasks.bandits import BernoulliBandit, GaussianBandit, NormalBandit
from tests.helpers import assert_mean, bandit_tally, score


def test_indices_after_five_wins_in_ten_pulls():
    tally = bandit_tally([10], [5])
    assert UCB1().index(tally, 100) == pytest.approx(1.459705, abs=1e-6)
    assert KLUCB().index(None, tally, 100) == pytest.approx(0.887909, abs=1e-6)
    assert BayesUCB().index(BetaRewards(), 1000, tally, 100) == pytest.approx(
        0.806023, abs=1e-6
    )
    assert LCB(bonus=0.8).index(tally, 100) == pytest.approx(0.5 - 0.8 / np.sqrt(10))
    assert KLUCB().index(0.3, tally, 100) == pytest.approx(0.5 + 0.3 * 0.959705, abs=1e-6)


def test_kl_bound_solves_its_equation():
    rng = np.random.default_rng(0)
    counts = rng.integers(4, 3000, 500)
    wins = np.floor(counts * rng.random(500) ** 3)
    p, q = wins / counts, KLUCB(c=3).index(None, bandit_tally(counts, wins), 50)[0, 0]
    divergence = special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)
    assert (q > p).all()
    assert counts * divergence == pytest.approx(np.log(50) + 3 * np.log(np.log(50)), rel=1e-5)


@pytest.mark.parametrize("mean", [-0.2, 0.3, 0.9])
def test_truncated_normal_quantiles(mean):
    exact = stats.truncnorm(-mean / 0.15, (1 - mean) / 0.15, mean, 0.15).ppf(0.99)
    found = UniformGaussianRewards(0.3).quantile(bandit_tally([4], [4 * mean]), 0.99)
    assert found == pytest.approx(exact)


def test_thompson_variants_draw_from_their_distributions():
    tally, rng = bandit_tally([4], [1], copies=20_000), np.random.default_rng(0)
    sharp = SharpenedThompson(sharpness=3).draw(BetaRewards(), rng, tally, 1)
    assert_mean(sharp.ravel(), 4 / 14)
    best = OptimisticThompson(draws=3, combine="largest").draw(BetaRewards(), rng, tally, 1)
    assert_mean(stats.beta(2, 4).cdf(best.ravel()), 3 / 4)
    two_arms = bandit_tally([1, 0], [1, 0], copies=20_000)
    assert_mean(OptimisticThompson(draws=3).draw(BetaRewards(), rng, two_arms, 1)[:, 0], [2, 1])


@pytest.mark.parametrize("discount", [None, 0.9])
def test_bernoulli_table_matches_exact_gittins_indices(discount):
    rng, pulls = np.random.default_rng(0), 120
    for _ in range(40):
        n = int(pulls ** rng.random()) - 1
        s, time = rng.integers(n + 1), rng.integers(n + 1, pulls + 1)
        depth = 150 if discount else pulls - time + 1
        exact = calibration.bernoulli_index(1 + s, 1 + n - s, depth, discount or 1.0)
        found = Gittins(discount=discount).bernoulli(pulls, bandit_tally([n], [s]), time)
        assert found == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("n", [0, 5])
def test_gaussian_gittins_index_matches_quadrature(n):
    belief = GaussianRewards(0.0, 2.0, noise=1.0)
    steps = [np.sqrt(1 / (0.5 + k) - 1 / (1.5 + k)) for k in (n, n + 1)]

    def with_two_left(x, step):
        return x + x * stats.norm.cdf(x / step) + step * stats.norm.pdf(x / step)

    def with_three_left(x):
        z = np.linspace(-8, 8, 8001)
        later = np.maximum(with_two_left(x + steps[0] * z, steps[1]), 0)
        return x + integrate.trapezoid(later * stats.norm.pdf(z), z)

    exact = [
        0,
        *(
            -optimize.brentq(c, -5, 1)
            for c in (lambda x: with_two_left(x, steps[0]), with_three_left)
        ),
    ]
    found = [
        Gittins().gaussian(belief, 10, bandit_tally([n], [0]), time).item()
        for time in (10, 9, 8)
    ]
    assert found == pytest.approx(exact, abs=2e-4)


def test_gittins_refuses_noise_whose_table_would_not_fit():
    with pytest.raises(InputError, match="noise of at most 91"):
        Gittins().build(GaussianBandit(noise=1000).problem(), 1, np.random.default_rng(0))


def test_discounted_gaussian_index_is_the_limit_of_the_bernoulli_one():
    exact = calibration.bernoulli_index(200, 200, 200, 0.9) - 0.5
    table = calibration.gaussian_table(400.0, 1, 0.9)
    assert table[0, 0] * 0.5 / 20 == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize(("arms", "pulls"), [(3, 8), (12, 5)])
def test_bayes_optimal_earns_its_value_and_counts_its_states(arms, pulls):
    returns = score(BernoulliBandit(arms=arms), BayesOptimal(), 20_000, pulls).returns
    assert_mean(returns, optimal_value(arms, pulls))
    used = min(arms, pulls)
    states = sum(len(layer.keys) for layer in _solve(used, pulls))
    assert _has_at_most(states, used, pulls)
    assert not _has_at_most(states - 1, used, pulls)


@pytest.mark.parametrize(
    ("family", "gain"),
    [
        (BernoulliBandit(arms=3), "variance"),
        (BernoulliBandit(arms=3), "information"),
        (GaussianBandit(arms=3), "variance"),
        (NormalBandit(arms=3), "variance"),
    ],
)
def test_ids_regret_and_gain_match_posterior_draws(family, gain):
    problem, rng, yes = family.problem(), np.random.default_rng(0), np.ones(1, bool)
    agent, state = IDS(gain=gain).build(problem, 1, rng), np.zeros(1, int)
    for arm, reward in [(0, 1.0), (0, 0.0), (0, 1.0), (1, 0.0), (1, 1.0)]:
        agent.observe(
            Transition(Situation(state, 0, yes), state + arm, yes * reward, state, ~yes, yes)
        )
    draws = problem.prior.sample(bandit_tally([3, 2, 0], [2, 1, 0], copies=400_000), rng)[:, 0]
    best, mean = draws.argmax(axis=-1), draws.mean(axis=0)
    given_best = np.array([draws[best == arm].mean(axis=0) for arm in range(3)])
    shift = (given_best - mean) ** 2
    if gain == "information":
        shift = special.rel_entr(given_best, mean) + special.rel_entr(1 - given_best, 1 - mean)
    regret, information = agent.regret_and_gain()
    assert_mean(draws.max(axis=-1, keepdims=True) - draws, regret[0], errors=4)
    assert information[0] == pytest.approx(np.bincount(best) / len(best) @ shift, rel=0.03)


def test_no_distribution_beats_the_best_mixture():
    rng = np.random.default_rng(0)
    regret, gain = rng.random((2, 200, 4))
    policy = best_mixture(regret, gain, np.tile(np.arange(4), (200, 1)))
    others = rng.dirichlet(np.full(4, 0.2), 5000).T
    ratio = (policy * regret).sum(axis=-1) ** 2 / (policy * gain).sum(axis=-1)
    assert (ratio <= ((regret @ others) ** 2 / (gain @ others)).min(axis=-1) * (1 + 1e-8)).all()
