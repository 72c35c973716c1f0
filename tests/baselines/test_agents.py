"""Agents against their definitions. `experiments/reference` has more published figures."""

import numpy as np
import pytest

from baselines import planning
from baselines.blind import DirichletMixture, Random
from baselines.greedy import EpsilonGreedy
from baselines.tabular.mbie_eb import MBIEEB
from baselines.tabular.optimism import optimistic_mdps
from baselines.tabular.psrl import PSRL, TruePriorPSRL
from data_gen.rollout import rollout
from data_gen.tasks.bandits import BernoulliBandit
from data_gen.tasks.random_mdp import RandomMDP
from data_gen.tasks.river import River
from data_gen.tasks.riverswim import RiverSwim
from data_gen.tasks.six_arms import SixArms
from tests.helpers import assert_mean, play, score, stderr


def test_random_regret_is_the_expected_maximum_less_the_mean():
    assert_mean(score(BernoulliBandit(), Random(), 4000).regret, 100 * (5 / 6 - 1 / 2))


def test_dirichlet_mixture_repeats_an_arm_as_often_as_its_definition_says():
    _, history, _ = play(BernoulliBandit(), DirichletMixture(), 50_000, 2)
    omega = np.arange(11) / 10
    expected = np.mean((1 - omega) ** 2 / 3 + 2 * omega * (1 - omega) / 5 + omega**2)
    assert_mean(history.action[:, 0] == history.action[:, 1], expected)


def test_psrl_on_osbands_riverswim():
    scores = score(RiverSwim(), PSRL(), 100)
    # The paper's regret is the optimal value less the reward collected, over 20 runs.
    assert_mean(500 * 3.397264 - scores.returns, 68.8, 14)
    assert_mean(scores.regret, 66, 6)


def test_psrl_with_unit_noise_explores_twice_as_long():
    assert_mean(score(RiverSwim(), PSRL(rewards="gaussian"), 100).regret, 131, 7)


def test_psrl_uses_the_true_prior_of_random_mdps():
    generic, true = (score(RandomMDP(), agent, 50, 10) for agent in (PSRL(), TruePriorPSRL()))
    assert np.array_equal(generic.curve, true.curve)


@pytest.mark.parametrize(("baseline", "expected"), [(PSRL(), 40.4), (TruePriorPSRL(), 15.2)])
def test_psrl_on_rivers(baseline, expected):
    regret = score(River(), baseline, 1000).regret
    assert_mean(regret, expected, stderr(regret))


@pytest.mark.parametrize(
    ("family", "bonus", "reward", "error"),
    [(RiverSwim(version="strehl"), 0.4, 3.15e6, 0.03e6), (SixArms(), 0.8, 10.1e6, 0.7e6)],
)
def test_mbie_eb_on_strehl_and_littmans_tasks(family, bonus, reward, error):
    assert_mean(score(family, MBIEEB(bonus=bonus), 100).returns, reward, error)


@pytest.mark.slow
@pytest.mark.parametrize("epsilon", [0.1, 0.5, 1.0])
def test_mbie_eb_reaches_the_upstream_end_sooner_than_epsilon_greedy(epsilon):
    def arrival(baseline):
        _, history, _ = play(RiverSwim(version="strehl"), baseline, 200, 2000)
        return (np.cumsum(history.state == 5, axis=1) == 0).sum(axis=1)

    quick, slow = arrival(MBIEEB(bonus=0.4)), arrival(EpsilonGreedy(epsilon=epsilon))
    assert quick.mean() + 3 * np.hypot(stderr(quick), stderr(slow)) < slow.mean()


def test_mbie_eb_solves_its_defining_equation():
    _, _, tally = play(River(), Random(), 50, 1)
    q = planning.discounted(optimistic_mdps(tally, 0.3, 2.0, 1), 0.9)[:, :-1]
    future = np.einsum("tsan,tn->tsa", tally.frequencies(), q.max(axis=-1))
    tried = tally.mean_rewards() + 0.3 / np.sqrt(np.maximum(tally.counts, 1)) + 0.9 * future
    assert q == pytest.approx(np.where(tally.counts > 0, tried, 2.0 / (1 - 0.9)))


def test_mbie_eb_theoretical_bonus_and_sample_cap():
    settings = MBIEEB(bonus="theory", discount=0.9, max_samples=3, delta=0.1)
    family, rng = RiverSwim(version="cs234"), np.random.default_rng(0)
    problem = family.problem(200)
    assert settings.beta(problem) == pytest.approx(10 * np.sqrt(0.5 * np.log(2 * 12 * 3 / 0.1)))

    agent = settings.build(problem, 5, rng)
    rollout(family.sample(5, rng), agent, problem, rng, [])
    assert agent.tally.counts.max() == 3
