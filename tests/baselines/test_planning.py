import itertools

import numpy as np
import pytest

from baselines import planning
from baselines.choice import argmax, categorical
from data_gen.tasks.random_mdp import RandomMDP
from data_gen.tasks.river import River
from data_gen.tasks.riverswim import RiverSwim
from data_gen.tasks.six_arms import SixArms
from tests.helpers import assert_mean


def values(family, discount):
    return planning.discounted(family.instance().mdps, discount)[0].max(axis=-1)


@pytest.mark.parametrize(
    ("current", "first", "last"),
    [(1, 30.426616, 36.957479), (2, 11.714942, 17.774678), (3, 1.194330, 5.254823)],
)
def test_cs234_values(current, first, last):
    v = values(RiverSwim(version="cs234", current=current), 0.99)
    assert v[[0, 5]] == pytest.approx([first, last], abs=1e-6)


def test_strehl_and_littman_values():
    river = RiverSwim(version="strehl")
    assert values(river, 0.95)[[0, 5]] == pytest.approx([6137.931, 16795.559], abs=1e-3)
    assert values(SixArms(), 0.95)[0] == pytest.approx(19159.664, abs=1e-3)
    total = planning.finite_horizon(river.instance().mdps, 5000)[0, 0].max(axis=-1)
    assert total[[1, 2]].mean() == pytest.approx(3_336_494, abs=1)


def test_osband_values():
    mdps = RiverSwim().instance().mdps
    assert planning.finite_horizon(mdps, 20)[0, 0, 0].max() == pytest.approx(3.397264, abs=1e-6)
    assert planning.average_reward(mdps)[0][0] == pytest.approx(0.428622, abs=1e-6)


def test_backward_induction_finds_the_best_of_all_policies():
    # More tasks than one pass of the vectorised loop takes.
    p, r = mdps = RandomMDP(states=2, actions=2).sample(150, np.random.default_rng(0)).mdps
    best = np.full((150, 2), -np.inf)
    for policy in itertools.product(itertools.product(range(2), repeat=2), repeat=3):
        v = np.zeros((150, 2))
        for rule in policy:
            v = r[:, [0, 1], rule] + np.einsum("tsn,tn->ts", p[:, [0, 1], rule], v)
        best = np.maximum(best, v)
    assert planning.finite_horizon(mdps, 3)[:, 0].max(axis=-1) == pytest.approx(best)


@pytest.mark.parametrize("family", [River(), RandomMDP(), SixArms()])
def test_solutions_satisfy_their_bellman_equations(family):
    p, r = mdps = family.sample(2000, np.random.default_rng(0)).mdps

    def backup(q):
        return np.einsum("tsan,tn->tsa", p, q.max(axis=-1))

    q = planning.discounted(mdps, 0.9)
    np.testing.assert_allclose(q, r + 0.9 * backup(q), rtol=1e-9, atol=1e-9)
    gain, q = planning.average_reward(mdps)
    np.testing.assert_allclose(q + gain[:, None, None], r + backup(q), rtol=1e-9, atol=1e-6)


@pytest.mark.parametrize("best", [2.0, 0.0, -1.0, np.inf])
def test_ties_break_uniformly(best):
    chosen = argmax(np.tile([best, -5, best, best], (20_000, 1)), np.random.default_rng(0))
    assert_mean(np.eye(4)[chosen], [1 / 3, 0, 1 / 3, 1 / 3], errors=4)


def test_draws_follow_their_weights():
    chosen = categorical(np.tile([0, 2, 0, 6, 0.0], (20_000, 1)), np.random.default_rng(0))
    assert_mean(np.eye(5)[chosen], [0, 0.25, 0, 0.75, 0], errors=4)
