import numpy as np
import pytest
from scipy.optimize import linprog

from baselines import planning
from baselines.blind import Random
from baselines.concurrent import ThompsonResampling
from baselines.planning import MDPs
from baselines.protocol import Situation, Transition
from baselines.simulation_lemma import policy_values, value_error_bound
from baselines.tabular import ucrl2
from baselines.tabular.euler import Euler
from baselines.tabular.orlc import ORLC
from baselines.tabular.psrl import PSRL, OptimisticPSRL, TruePriorPSRL
from baselines.tabular.q_learning import QLearning, q_update
from baselines.tabular.ucbvi import UCBVI
from baselines.tally import Tally
from data_gen.rollout import rollout
from data_gen.tasks.buses import BusMap
from data_gen.tasks.dark_rooms import DarkRoom
from data_gen.tasks.four_codes import FourCodes
from data_gen.tasks.river import River
from data_gen.tasks.riverswim import RiverSwim
from experiments.reference import simulation_lemma
from tests.helpers import play, score, stderr


def after_playing(family, baseline, tasks, episodes):
    rng, problem = np.random.default_rng(0), family.problem(episodes)
    sampled, agent = family.sample(tasks, rng), baseline.build(problem, tasks, rng)
    rollout(sampled, agent, problem, rng, [])
    return sampled.mdps, agent


def test_ucrl2_backup_solves_the_inner_linear_programme():
    _, _, tally = play(River(states=4), Random(), 3, 10)
    plausible, q = (
        ucrl2.UCRL2(bonus=0.05).plausible(tally, River().problem()),
        np.empty((3, 2, 4, 2)),
    )
    ucrl2._plan_episode(plausible, q)
    eye = np.eye(4)
    for task, s, a in np.argwhere(tally.counts > 0):
        row, values = plausible.transitions[task, s, a], q[task, 1].max(axis=-1)
        # Over p and its absolute deviations d: |p − row| ≤ d, Σd ≤ radius, Σp = 1.
        best = linprog(
            np.r_[-values, np.zeros(4)],
            np.block([[eye, -eye], [-eye, -eye], [np.zeros(4), np.ones(4)]]),
            np.r_[row, -row, plausible.radius[task, s, a]],
            [np.r_[np.ones(4), np.zeros(4)]],
            [1],
        )
        assert q[task, 0, s, a] == pytest.approx(plausible.rewards[task, s, a] - best.fun)


@pytest.mark.parametrize("form", ["hoeffding", "bernstein"])
def test_ucbvi_backs_up_with_its_bonus(form):
    _, agent = after_playing(FourCodes(horizon=2), UCBVI(form=form, bonus=0.002), 20, 40)
    agent.q[:] = 2
    agent.plan()
    tally, log = agent.tally, np.log(5 * 3 * 2 * 80 / 0.05)
    n, p = np.maximum(tally.counts, 1), tally.frequencies()
    values = agent.q[:, 1].max(axis=-1)[:, None, None]
    mean = (p * values).sum(axis=-1)
    variance = (p * (values - mean[..., None]) ** 2).sum(axis=-1)
    bonus = 7 * 2 * log / np.sqrt(n)
    if form == "bernstein":
        bonus = np.sqrt(8 * log * variance / n) + 14 * 2 * log / (3 * n) + np.sqrt(8 * 2**2 / n)
    expected = np.minimum(tally.mean_rewards() + mean + 0.002 * bonus, 2)
    assert agent.q[:, 0] == pytest.approx(np.where(tally.counts > 0, expected, 2))


@pytest.mark.parametrize("baseline", [UCBVI(), UCBVI(form="hoeffding"), ucrl2.UCRL2()])
def test_unscaled_bonuses_are_optimistic(baseline):
    mdps, agent = after_playing(FourCodes(horizon=2), baseline, 20, 5000)
    assert (agent.q >= planning.finite_horizon(mdps, 2)).all()


@pytest.mark.parametrize(
    "baseline",
    [
        ORLC(bonus=1e-5),
        Euler(bonus=1e-3),
        Euler(strong=True, bonus=1e-4),
        UCBVI(bonus=3e-3),
        ucrl2.UCRL2(bonus=0.02),
    ],
)
def test_scaled_bonuses_learn(baseline):
    curve = score(River(), baseline, 200, episodes=200).curve.mean(axis=0)
    assert curve[-1] - curve[-11] < 0.3 * curve[9]


def test_a_q_update_bootstraps_only_in_tasks_that_go_on():
    q, state = np.tile([[1.0, 0.0], [2.0, 4.0]], (3, 1, 1)), np.zeros(3, int)
    active, terminated = np.array([[True, True, False], [False, True, False]])
    seen = Situation(state, 0, active)
    step = Transition(seen, state, np.full(3, 0.5), state + 1, terminated, ~active)
    q_update(q, q, step, River().problem(), rate=0.5, discount=0.75)
    assert q[:, 0, 0].tolist() == [1 + (0.5 + 3 - 1) / 2, 1 + (0.5 - 1) / 2, 1]


def test_q_learning_converges_to_the_optimal_values():
    mdps, agent = after_playing(
        FourCodes(horizon=2), QLearning(epsilon=1, rate=0.02), 100, 4000
    )
    error = agent.agent.q[0, :, 0] - planning.finite_horizon(mdps, 2)[:, 0, 0]
    # The maximum over noisy estimates adds a small bias.
    assert abs(error.mean(axis=0)).max() < 0.02


@pytest.mark.slow
def test_an_optimistic_start_explores_the_river_and_dithering_does_not():
    family = RiverSwim(version="cs234")
    optimist = score(family, QLearning(epsilon=0, optimism=1), 50).regret
    assert optimist.mean() < 0.5 * score(family, QLearning(), 50).regret.mean()


@pytest.mark.slow
def test_redrawing_every_step_loses_to_committing():
    redrawn, held = (
        score(River(), agent, 300).regret for agent in (ThompsonResampling(), PSRL())
    )
    assert (redrawn - held).mean() > 3 * stderr(redrawn - held)


def test_optimistic_psrl_with_one_draw_is_psrl():
    one, plain = (score(River(), agent, 20, 5) for agent in (OptimisticPSRL(draws=1), PSRL()))
    assert np.array_equal(one.curve, plain.curve)


@pytest.mark.parametrize("distance", [0.01, 1.0])
@pytest.mark.parametrize("discount", [0.0, 0.5, 0.95])
def test_simulation_lemma_bounds_values_and_losses(distance, discount):
    rng = np.random.default_rng(0)
    true, other = (
        MDPs(rng.dirichlet(np.full(3, 0.3), (2000, 3, 2)), 5 * rng.random((2000, 3, 2)))
        for _ in range(2)
    )
    model = MDPs(*(a + distance * (b - a) for a, b in zip(true, other, strict=True)))
    bound = value_error_bound(true, model, discount, max_reward=5) + 1e-12
    policy = rng.integers(2, size=(2000, 3))
    error = abs(policy_values(true, policy, discount) - policy_values(model, policy, discount))
    assert (error.max(axis=-1) <= bound).all()
    planned = policy_values(
        true, planning.discounted(model, discount).argmax(axis=-1), discount
    )
    loss = planning.discounted(true, discount).max(axis=-1) - planned
    assert (loss.max(axis=-1) <= 2 * bound).all()
    assert (loss > -1e-9).all()


def test_ucrl2_widths_follow_the_steps_taken_when_episodes_end_early():
    tally, one = Tally.empty(1, 2, 3), np.ones(1, int)
    tally.add(0 * one, one, 0.0 * one, one, where=one == 1)
    tally.mark_terminal(one, where=one == 1)
    radius = ucrl2.UCRL2().plausible(tally, River().problem()).radius[0, 0, 1]
    assert radius == pytest.approx(np.sqrt(14 * 2 * np.log(2 * 3 * 2 / 0.05)))


def test_the_simulation_lemma_holds_along_a_run_and_is_drawn(tmp_path):
    simulation_lemma.draw(tmp_path / "lemma.png", steps=100)
    assert (tmp_path / "lemma.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("family", [DarkRoom(), BusMap()], ids=type)
def test_a_sampler_says_that_it_redraws_once_refuted(family):
    agent = TruePriorPSRL(redraw="refuted").build(family.problem(), 1, np.random.default_rng(0))
    assert agent.updates == "once refuted"
