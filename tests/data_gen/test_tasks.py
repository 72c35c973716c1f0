import numpy as np
import pytest

from baselines import planning
from baselines.bandit.gittins import Gittins
from baselines.bandit.ids import IDS
from baselines.bandit.thompson import Thompson
from baselines.bandit.ucb import BayesUCB
from baselines.blind import Random
from baselines.greedy import Greedy
from baselines.protocol import Problem, Situation, Spaces
from baselines.tabular.psrl import PSRL, TruePriorPSRL
from baselines.tally import CERTAIN
from data_gen.rollout import rollout
from data_gen.seeding import stream
from data_gen.tasks.bandits import GaussianBandit
from data_gen.tasks.random_mdp import RandomMDP
from data_gen.tasks.registry import FAMILIES
from data_gen.tasks.river import River
from data_gen.tasks.riverswim import RiverSwim
from data_gen.tasks.six_arms import SixArms
from tests.helpers import assert_mean, play, score

TABULAR = "bernoulli_bandit gaussian_bandit normal_bandit linear_bandit river random_mdp"
TABULAR += " riverswim six_arms four_codes"


@pytest.mark.parametrize(
    "family", [*(FAMILIES[name]() for name in TABULAR.split()), RiverSwim(version="strehl")]
)
def test_steps_follow_the_arrays_that_planning_reads(family):
    tasks, _, tally = play(family, Random(), 3000, 100 // family.problem().spaces.period)
    transitions, rewards = tasks.mdps
    assert transitions.min() >= 0
    np.testing.assert_allclose(transitions.sum(axis=-1), 1)
    surplus_moves = tally.next_counts - tally.counts[..., None] * transitions
    assert_mean(surplus_moves.sum(axis=(1, 2)), 0, errors=4)
    assert_mean((tally.reward_sums - tally.counts * rewards).sum(axis=(1, 2)), 0, errors=4)


def test_strehls_river_pays_only_on_staying():
    _, history, _ = play(RiverSwim(version="strehl"), TruePriorPSRL(), 20, 300)
    stayed = (history.state == 5) & (history.next_state == 5)
    assert stayed.any()
    assert np.array_equal(history.reward, 10_000 * stayed)
    assert set(history.state[:, 0]) == {1, 2}


def test_rivers_follow_their_definition():
    p, r = River().sample(20_000, np.random.default_rng(0)).mdps
    # The coin mixes each action's row half and half with the sure move down.
    assert_mean(p[:, 2, 0, 1:4], [(1 + 0.05) / 2, 0.45 / 2, 0.5 / 2], errors=4)
    assert_mean(p[:, 5].sum(axis=1)[:, 4], 1.25)
    assert_mean(r.sum(axis=-1), [0.1, 0, 0, 0, 0, 0.5])


def test_drag_and_lure_move_the_ranges():
    p, r = River(drag=0.2, lure=0.3).sample(20_000, np.random.default_rng(0)).mdps
    assert_mean(p[:, 2, :, 3].sum(axis=-1), 0.3)
    assert_mean(r[:, 0].sum(axis=-1), 0.4)


def test_an_offset_that_agents_are_told_of_changes_no_regret():
    for agent in (Thompson(), Thompson(prior="moment_matched"), BayesUCB(), IDS(), Gittins()):
        plain, moved = (score(GaussianBandit(offset=x), agent, 200, 30) for x in (0, 2))
        assert_mean(moved.regret - plain.regret, 0)
        assert_mean(moved.returns - plain.returns, 60)


def test_random_mdp_oracle_earns_its_known_value():
    mdps = RandomMDP().sample(5000, np.random.default_rng(0)).mdps
    assert_mean(planning.finite_horizon(mdps, 10)[:, 0, 0].max(axis=-1), 21.92, 0.06)


def test_gap_regret_has_the_mean_of_the_usual_regret():
    scores = score(RiverSwim(), PSRL(), 4000, episodes=30)
    assert_mean(scores.regret + scores.returns, 30 * 3.397264)


def test_gap_regret_without_resets_is_undiscounted():
    family = RiverSwim(horizon=None)
    scores = score(family, Random(), 500, episodes=2000)
    # The two differ by the bias of the last state less that of the first.
    span = np.ptp(planning.average_reward(family.instance().mdps)[1])
    assert abs((scores.regret + scores.returns).mean() - 2000 * 0.428622) < span


@pytest.mark.parametrize("family", [RiverSwim(), SixArms()])
def test_an_agent_that_knows_the_task_has_no_regret(family):
    assert score(family, TruePriorPSRL(), 5, episodes=50).regret == pytest.approx(0, abs=1e-6)


def test_labels_mark_every_tied_action():
    optimal = RiverSwim().instance().optimal_table()[0]
    assert optimal[0].tolist() == [[False, True]] * 6
    assert optimal[-1].tolist() == [[True, False], *[[True, True]] * 4, [False, True]]


def test_streams_differ_by_seed_purpose_and_block():
    keys = [(0, "train", 0), (1, "train", 0), (0, "test", 0), (0, "train", 1)]
    assert len({stream(*key).random() for key in keys + keys}) == len(keys)


def test_a_terminated_task_rests_until_the_next_episode():
    class FirstTaskEndsAtOnce:
        truncated = False

        def __len__(self):
            return 2

        def reset(self, rng):
            pass

        def situation(self, step, active):
            return Situation(np.zeros(2, int), step, active)

        def step(self, action, rng):
            return np.ones(2, int), np.ones(2), np.array([True, False])

    problem, rng = Problem(Spaces((2,), 2, 3), steps=6, prior=None), np.random.default_rng(0)
    agent, seen = Greedy().build(problem, 2, rng), []
    rollout(FirstTaskEndsAtOnce(), agent, problem, rng, [lambda _, t: seen.append(t)])
    assert agent.tally.counts[:, 0].sum(axis=1).tolist() == [2, 6]
    assert agent.tally.next_counts[:, 1, :, 1].tolist() == [[CERTAIN] * 2, [0] * 2]
    assert np.sum([t.truncated for t in seen], axis=0).tolist() == [0, 2]
