import json

import numpy as np
import pytest

from baselines import planning
from baselines.blind import Random
from baselines.priors import buses
from baselines.tabular.psrl import TruePriorPSRL
from data_gen.demonstrations import Expert, stage
from data_gen.rollout import rollout
from data_gen.tasks.buses import BusMap, BusTasks, DistractingBus
from data_gen.tasks.deep_sea import DeepSea
from dpt.evaluation.scoring import Scorer
from experiments.deep.against_bsuite import RECORDING, replay
from tests.helpers import assert_mean, play, score

LEFT, UP, RIGHT, DOWN, WAIT, RIDE, END = range(7)


def test_deep_sea_agrees_with_a_recording_of_bsuite():
    assert replay(json.loads(RECORDING.read_text())) == 60


def test_random_play_succeeds_once_in_two_to_the_n():
    scores = score(DeepSea(horizon=4), Random(), 4000, episodes=1)
    assert_mean(scores.returns > 0.5, 2**-4)
    np.testing.assert_allclose(scores.returns + scores.regret, 0.99)


def test_the_seas_posterior_knows_the_cells_it_tried_and_guesses_the_rest():
    family = DeepSea(horizon=5)
    tasks, _, tally = play(family, Random(), 500, episodes=3)
    drawn = family.problem().prior.sample(tally, np.random.default_rng(1))
    is_right = ((drawn.rewards != 0).argmax(axis=-1) == tasks.right)[:, :-1]
    tried = tally.counts.any(axis=-1)[:, :-1]
    assert is_right[tried].all()
    assert_mean(is_right[~tried], 0.5)
    np.testing.assert_allclose(planning.finite_horizon(drawn, 5)[:, 0, 0].max(axis=-1), 0.99)


def ride(tasks, actions):
    rng, active = np.random.default_rng(0), np.ones(len(tasks), bool)
    outcomes = [tasks.step(np.full(len(tasks), action), rng) for action in actions]
    return tasks.situation(len(actions), active).observation, sum(o[1] for o in outcomes)


@pytest.mark.parametrize("family", [BusMap(), DistractingBus()])
def test_knowing_the_buses_earns_eight_tenths_and_the_first_episode_pays_nothing(family):
    rng, problem = np.random.default_rng(0), family.problem()
    tasks = family.sample_split("test", 200, rng)
    scorer = Scorer(tasks, problem, ())
    rollout(*stage(Expert(), problem, tasks, rng), problem, rng, [scorer.record])
    np.testing.assert_allclose(scorer.scores().episode_returns, [[0, 0.8]] * 200)
    scores = score(family, Random(), 200)
    np.testing.assert_allclose(scores.returns + scores.regret, 0.8)


def test_walking_earns_three_tenths_and_giving_up_pays_for_the_steps_left():
    tasks, rng = BusMap().sample(40, np.random.default_rng(0)), np.random.default_rng(0)
    tasks.reset(rng)
    tasks.reset(rng)
    _, paid = ride(tasks, [LEFT] * 4 + [DOWN] * 4 + [END])
    np.testing.assert_allclose(paid, np.where(tasks.goal == 0, 0.3, -2))


def test_buses_run_both_ways_and_the_map_shows_only_in_its_cell():
    tasks = BusTasks(False, 20, np.arange(24))
    tasks.reset(np.random.default_rng(0))
    seen, _ = ride(tasks, [UP, RIDE])
    assert np.bincount(buses.cell_of(seen))[buses.USEFUL[1]].tolist() == [6] * 4
    assert not seen[:, buses.GOAL_AT :].any()
    seen, _ = ride(tasks, [RIDE, RIGHT, RIGHT, RIGHT, DOWN, DOWN])
    np.testing.assert_array_equal(seen[:, buses.MAP_AT :], np.eye(24))


def test_the_layouts_are_split_and_training_has_the_papers_53():
    parts = [DistractingBus().layouts(split) for split in ("train", "validation", "test")]
    assert parts[0].tolist() == list(range(0, 576, 11))
    assert sorted(np.concatenate(parts)) == list(range(576))


@pytest.mark.parametrize("family", [BusMap(), DistractingBus()])
def test_posterior_sampling_ends_up_optimal_on_a_bus_grid(family):
    scores = score(family, TruePriorPSRL(redraw="refuted"), 50, episodes=40)
    np.testing.assert_allclose(scores.episode_returns[:, -1], 0.8)
