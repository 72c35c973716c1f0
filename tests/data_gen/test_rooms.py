import numpy as np
import pytest

from baselines import planning
from baselines.blind import Random
from baselines.planning import MDPs
from baselines.tabular.psrl import TruePriorPSRL
from data_gen.datasets.reading import load_examples
from data_gen.rollout import rollout
from data_gen.tasks.buses import BusMap, DistractingBus
from data_gen.tasks.dark_rooms import (
    HELD_OUT_GOALS,
    ROOM,
    DarkRoom,
    DarkRoomPermuted,
    DarkRoomStitching,
    KeyToDoor,
)
from dpt import commands
from tests.helpers import assert_mean, play, score, tiny


def as_mdps(tasks):
    """Write rooms out as arrays, over the states (targets collected, cell)."""
    cells, stages = tasks.room.size**2, 3 if tasks.pays_once else 1
    states = stages * cells
    mdps = MDPs(np.zeros((len(tasks), states, 5, states)), np.zeros((len(tasks), states, 5)))
    for task, state, action in np.ndindex(mdps.rewards.shape):
        stage, cell = divmod(state, cells)
        arrived = tasks.room.successor[cell, tasks.moves[task, action]]
        paid = stage < 2 and arrived == tasks.targets[task, stage]
        mdps.transitions[
            task, state, action, (stage + paid * tasks.pays_once) * cells + arrived
        ] = 1
        mdps.rewards[task, state, action] = paid
    return mdps


@pytest.mark.parametrize(
    "family", [DarkRoom(horizon=20), DarkRoomPermuted(horizon=25), KeyToDoor(horizon=14)]
)
def test_gaps_are_those_of_exact_planning_and_labels_have_none(family):
    rng, problem = np.random.default_rng(0), family.problem(6)
    tasks = family.sample(6, rng)
    # The key's own cell can hold the door.
    tasks.targets[0] = tasks.targets[0, 0]
    q = planning.finite_horizon(as_mdps(tasks), family.horizon)
    found = []

    def check(time, transition):
        seen = transition.situation
        state = tasks.collected_before * tasks.room.size**2 + seen.observation
        values, gaps = q[tasks.rows, seen.step, state], tasks.gaps_at(seen)
        np.testing.assert_allclose(gaps, values.max(axis=-1, keepdims=True) - values)
        assert not gaps[tasks.optimal_at(seen)].any()
        found.append((gaps.max(), transition.reward.max()))

    for agent in (Random(), TruePriorPSRL(redraw="refuted")):
        rollout(tasks, agent.build(problem, 6, rng), problem, rng, [check])
    assert np.max(found, axis=0).min() > 0


@pytest.mark.parametrize(
    ("family", "optimum"),
    [(DarkRoom(), 90.9), (DarkRoomPermuted(), 83), (DarkRoomStitching(), 92), (KeyToDoor(), 2)],
)
def test_test_tasks_have_their_published_optimum_which_posterior_sampling_reaches(
    family, optimum
):
    scores = score(family, TruePriorPSRL(redraw="refuted"), 40, episodes=15)
    assert (scores.regret + scores.returns).mean() == pytest.approx(15 * optimum)
    assert scores.episode_returns[:, -1].mean() == pytest.approx(optimum)


def test_per_episode_posterior_sampling_on_key_to_door():
    assert_mean(score(KeyToDoor(), TruePriorPSRL(), 2000).episode_returns[:, -1], 1.63, 0.02)


@pytest.mark.parametrize(
    ("family", "count"), [(DarkRoom(), 100), (DarkRoomPermuted(), 120), (KeyToDoor(), 6561)]
)
def test_splits_share_out_every_task_once(family, count):
    assert sorted(np.concatenate(list(family.variants().values()))) == list(range(count))


@pytest.mark.parametrize(
    ("family", "count"),
    [(DarkRoom(), 20), (DarkRoomPermuted(), 20), (KeyToDoor(), 1000), (DistractingBus(), 471)],
)
def test_held_out_tasks_have_the_same_clusters_under_every_seed(family, count):
    found = set()
    for seed in range(2):
        tasks = family.sample_split("test", 4000, np.random.default_rng(seed))
        parts = [tasks.identity] if family.identities else [tasks.targets, tasks.moves]
        found |= set(map(tuple, np.column_stack([tasks.cluster, *parts])))
    assert len(found) == len({row[0] for row in found}) == count


@pytest.mark.parametrize("family", [DarkRoomStitching(), BusMap()])
def test_a_whole_population_has_no_clusters(family):
    assert family.sample_split("test", 5, np.random.default_rng(0)).cluster is None


def test_no_shard_holds_a_held_out_goal(tmp_path):
    commands.generate(tiny("dark_room", {"data.tasks": 2000, "data.episodes": 1}), tmp_path)
    # Only at the goal is staying optimal.
    train, validation = (
        set(load_examples(tmp_path, split).optimal[:, 0, :, 4].argmax(axis=-1))
        for split in ("train", "validation")
    )
    assert (len(train), len(validation)) == (70, 10)
    assert len(train | validation | set(HELD_OUT_GOALS)) == 100


def test_stitching_labels_only_the_two_runs_and_shows_both(tmp_path):
    commands.generate(tiny("dark_room_stitching"), tmp_path)
    examples = load_examples(tmp_path, "train")
    across, up = (ROOM.cells(*[(i, 5)[::way] for i in range(10)]).tolist() for way in (1, -1))
    labelled = {tuple(np.flatnonzero(table.any(axis=-1))) for table in examples.optimal[:, 0]}
    assert labelled == {tuple(across), tuple(up)}
    assert (examples.history.state[:, :10] == across).all()
    assert (examples.history.state[:, 100:110] == up).all()


def test_key_then_door_pay_once_each():
    tasks, history, _ = play(KeyToDoor(), Random(), 500, episodes=1)
    paid_at = [
        cells[reward > 0]
        for cells, reward in zip(history.next_state, history.reward, strict=True)
    ]
    assert {len(cells) for cells in paid_at} == {0, 1, 2}
    for cells, targets in zip(paid_at, tasks.targets, strict=True):
        assert cells.tolist() == targets[: len(cells)].tolist()


def test_key_to_door_posterior_is_the_conditional_mean_of_optimal_labels(tmp_path):
    commands.generate(tiny("key_to_door", {"data.tasks": 2000, "data.episodes": 3}), tmp_path)
    examples = load_examples(tmp_path, "train")
    labels = examples.optimal_arms / examples.optimal_arms.sum(axis=-1, keepdims=True)
    residual = labels - examples.step_posterior
    assert_mean((residual * examples.step_posterior).sum(axis=(1, 2)), 0, errors=4)
    assert (residual**2).mean() < 0.7 * ((labels - 0.2) ** 2).mean()
