"""Demonstrators, and labels other than a*."""

import numpy as np
import pytest

from baselines.errors import InputError
from data_gen.datasets.reading import load_examples
from data_gen.tasks.dark_rooms import ROOM
from dpt import commands
from tests.helpers import assert_mean, tiny


def examples(folder, family, settings):
    commands.generate(tiny(family, settings), folder)
    return load_examples(folder, "train")


def test_uniform_pairs_show_a_reward_as_often_as_independent_draws_do(tmp_path):
    settings = {"data.collectors": ["uniform_pairs"], "data.tasks": 4000, "data.episodes": 1}
    history = examples(tmp_path, "dark_room", settings).history
    assert_mean(history.reward.any(axis=-1), 1 - 0.99**100)
    assert np.array_equal(history.next_state, ROOM.successor[history.state, history.action])


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_expert_takes_the_best_arm_in_its_share_of_pulls(share, tmp_path):
    settings = {"data.collectors": ["expert"], "agents.expert.share": share}
    data = examples(
        tmp_path, "gaussian_bandit", settings | {"data.labels": "optimal", "data.tasks": 2000}
    )
    best = data.optimal[:, 0, 0].argmax(axis=-1, keepdims=True)
    assert_mean((data.history.action == best).mean(axis=-1), share + (1 - share) / 5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("linear_bandit", {}),
        ("contextual_bandit", {}),
        ("contextual_bandit", {"task.parameters": "disjoint"}),
        ("contextual_bandit", {"task.parameters": "hybrid", "task.arms": 3}),
        ("gaussian_bandit", {"task.offset": -1}),
    ],
)
def test_posterior_labels_are_calibrated(family, settings, tmp_path):
    sizes = {"data.tasks": 3000, "data.episodes": 20, "data.contexts": 2}
    data = examples(tmp_path, family, settings | sizes)
    if data.optimal is None:
        truth = np.take_along_axis(data.optimal_arms, data.context_lengths[..., None], axis=1)
    else:
        truth = data.optimal[:, 0]
    # E[p(a*)] = E[Σp²], which 64 draws overestimate by a known amount.
    collision = (data.posterior**2).sum(axis=-1)
    if family != "gaussian_bandit":
        collision = (64 * collision - 1) / 63
    assert_mean(((truth * data.posterior).sum(axis=-1) - collision).mean(axis=-1), 0, errors=4)
    assert collision.mean() > 1.2 / truth.shape[-1]


@pytest.mark.slow
def test_learner_labels_are_its_final_policy_and_not_the_oracle(tmp_path):
    learner = {"epsilon": 0.02, "optimism": 0.02, "rate": 1, "discount": 0.9}
    settings = {"data.collectors": ["q_learning"], "agents.q_learning": learner}
    settings |= {"data.labels": "learner", "data.episodes": 10, "data.stride": 12}
    data = examples(tmp_path, "dark_room", settings)
    state, action, reward, _ = (column[:, -100:] for column in data.history)
    labels, rows = data.optimal[:, 0], np.arange(len(state))[:, None]
    assert (labels.sum(axis=-1) == 1).all()
    # It has converged by its last kept episode, which is its 109th.
    assert (
        reward.sum(axis=-1).mean() > 80 > 4 * data.history.reward[:, :100].sum(axis=-1).mean()
    )
    on_the_way = reward == 0
    assert labels[rows, state, action][on_the_way].mean() > 0.6
    assert (data.history.state[:, ::100] == 0).all()


@pytest.mark.parametrize(
    ("family", "settings", "cause"),
    [
        ("gaussian_bandit", {"data.collectors": ["expert"]}, "expert is not a learner"),
        ("gaussian_bandit", {"data.stride": 2}, "stride hides pulls"),
        ("dark_room", {"data.labels": "posterior"}, "needs independent arms"),
        ("dark_room", {"data.labels": "learner"}, "uniform_pairs is not a learner"),
        ("contextual_bandit", {"data.labels": "learner"}, "no action features"),
        (
            "contextual_bandit",
            {"data.labels": "posterior", "task.vectors": "sphere"},
            "Gaussian",
        ),
        ("gaussian_bandit", {"data.collectors": ["uniform_pairs"]}, "needs an MDP"),
        ("river", {"data.collectors": ["two_runs"]}, "Dark Room"),
        ("river", {"eval.agents": ["expert"]}, "can only collect data"),
    ],
)
def test_data_that_would_mislead_is_refused(family, settings, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        commands.generate(tiny(family, settings), tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_a_family_without_a_posterior_falls_back_to_optimal_labels(tmp_path):
    assert examples(tmp_path, "contextual_bandit", {"task.vectors": "sphere"}).posterior is None
