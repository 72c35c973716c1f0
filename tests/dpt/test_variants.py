"""The model's other inputs and targets."""

from importlib.util import find_spec

import numpy as np
import pytest
import torch

from baselines.errors import InputError
from baselines.protocol import Situation, Transition
from data_gen.datasets.reading import load_examples
from data_gen.demonstrations import Expert
from data_gen.history import History
from data_gen.rollout import rollout
from data_gen.tasks import four_boxes
from data_gen.tasks.box_world import FRAME
from dpt import commands
from dpt.model.checkpoint import load_model
from dpt.networks.distinct import without_repeats
from dpt.predictors.players import player
from tests.helpers import GRAPH, draw_batch, random_model, tiny


class NoiseWorld:
    """Stands in for Miniworld: a pose decides its image, and which boxes are near."""

    def random_pose(self, rng):
        return tuple(rng.uniform(0, 6, 3))

    def frame(self, pose):
        return np.random.default_rng(abs(hash(pose))).integers(256, size=FRAME, dtype=np.uint8)

    def move(self, pose, action):
        return (pose[1], pose[2], (pose[0] + action) % 6), [pose[0] > box for box in range(4)]


@pytest.fixture
def noise_world(monkeypatch):
    monkeypatch.setattr(four_boxes, "box_world", NoiseWorld)


def acting_policies(model, problem, data, asked):
    """Feed one stored history to the agent, asking for its policy at these steps."""
    agent, policies = player(model)(problem, 1, np.random.default_rng(0)), {}
    for time in range(problem.steps):
        state, action, reward, next_state = (column[:, time] for column in data.history)
        features = None if data.action_features is None else data.action_features[:, time]
        yes = np.ones(1, bool)
        situation = Situation(state, time % problem.spaces.period, yes, features)
        if time in asked:
            policies[time] = agent.action_probabilities(situation)[0]
        agent.observe(Transition(situation, action, reward, next_state, ~yes, ~yes))
    return policies


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("linear_bandit", {"model.positions": True, "model.context_layers": 1}),
        ("contextual_bandit", {}),
        ("contextual_bandit", {"task.parameters": "hybrid", "model.window": 2}),
        ("dark_room", {"task.horizon": 30, "model.context_layers": 1}),
        ("dark_room", {"task.horizon": 30, "model.window": 2, "model.xi": True}),
        ("dark_room", {"task.horizon": 30, "model.each_step": True}),
        ("dark_room", {"task.horizon": 10, "model.each_step": True, "model.budget": True}),
        ("linear_bandit", {"model.budget": True}),
        ("river", {"model.budget": True}),
        ("river", {"model.budget": True, **GRAPH}),
        ("key_to_door", {"task.horizon": 30, "data.collectors": ["psrl_refuted"]}),
        ("key_to_door", {"task.horizon": 8, "model.window": 1}),
        ("four_boxes", {"task.horizon": 4}),
        ("four_boxes", {"task.horizon": 3, "model.backbone": "hf:gpt2"}),
        ("river", {"model.backbone": "hf:llama", "model.budget": True, "model.width": 16}),
        ("river", {"model.backbone": "hf:mamba"}),
        ("contextual_bandit", {"model.backbone": "hf:gpt2", "model.budget": True}),
        ("gaussian_bandit", {"model.backbone": "hf:gpt2", "model.layout": "paper"}),
        ("linear_bandit", {"model.backbone": "examples.backbone:GRU"}),
        ("key_to_door", {"task.horizon": 8, "model.backbone": "tests.dpt.networks:Running"}),
    ],
)
@torch.no_grad()
@pytest.mark.usefixtures("noise_world", "without_relabelling")
def test_training_sees_exactly_what_acting_does(family, settings, tmp_path):
    recipe = tiny(family, {"data.tasks": 2, "model.predicts": "collector"} | settings)
    commands.generate(recipe, tmp_path)
    data, model, problem = (
        load_examples(tmp_path, "train"),
        random_model(recipe),
        recipe.data_problem,
    )
    acting = acting_policies(model, problem, data, range(problem.steps))
    # Each step's policy, beside the action that it is trained to predict.
    taken = np.eye(problem.spaces.actions)[data.history.action[0]]
    expected = np.hstack([np.stack(list(acting.values())), taken])
    batch = draw_batch(data, model, problem, 6, 3, np.random.default_rng(0))
    policies = model(batch.context, batch.queries).softmax(dim=-1)
    trained = torch.cat([policies, batch.targets], dim=-1).flatten(0, -2).numpy()
    assert abs(trained[:, None] - expected).max(axis=-1).min(axis=-1).max() < 1e-4
    assert expected[:, 0].std() > 1e-3

    # Offline, the agent is not asked at every step.
    for time, policy in acting_policies(
        model, problem, data, range(2, problem.steps, 7)
    ).items():
        np.testing.assert_allclose(policy, acting[time], atol=1e-5)


@pytest.mark.parametrize(("reads_rewards", "matters"), [(True, True), (False, False)])
def test_the_episodes_own_rewards_matter_only_if_read(reads_rewards, matters, tmp_path):
    settings = {"model.reads_rewards": reads_rewards, "data.labels": "optimal"}
    recipe = tiny("key_to_door", settings | {"data.tasks": 2, "data.episodes": 1})
    commands.generate(recipe, tmp_path)
    data, model = load_examples(tmp_path, "train"), random_model(recipe)
    before = acting_policies(model, recipe.data_problem, data, [3, 9])
    data.history.reward[:, 3] = 1 - data.history.reward[:, 3]
    after = acting_policies(model, recipe.data_problem, data, [3, 9])
    assert np.array_equal(before[3], after[3])
    assert np.allclose(before[9], after[9], atol=1e-6) != matters


def test_dropping_repeats_keeps_each_prefixs_pairs_in_order():
    rng, spaces = np.random.default_rng(0), tiny("river").data_problem.spaces
    state, action = rng.integers(6, size=(4, 30)), rng.integers(2, size=(4, 30))
    lengths = np.tile([0, 7, 30], (4, 1))
    kept, counts = without_repeats(History(state, action, state, state), lengths, spaces)
    for (task, context), length in np.ndenumerate(lengths):
        pairs = dict.fromkeys(2 * state[task, :length] + action[task, :length])
        assert (2 * kept.state + kept.action)[task, : counts[task, context]].tolist() == [
            *pairs
        ]


def pretrained(folder, family, settings):
    recipe = tiny(family, settings | {"model.width": 24, "train.batch_size": 64})
    commands.generate(recipe, folder / "data")
    commands.train(recipe, folder / "data", folder / "model")
    return recipe, load_model(folder / "model"), load_examples(folder / "data", "validation")


@pytest.mark.slow
def test_distillation_imitates_a_collector_that_ignores_rewards(tmp_path):
    settings = {
        "model.predicts": "collector",
        "data.collectors": ["random"],
        "train.steps": 100,
    }
    recipe, model, data = pretrained(
        tmp_path, "bernoulli_bandit", settings | {"data.tasks": 4000}
    )
    policies = acting_policies(model, recipe.data_problem, data.take([0]), range(6))
    assert np.stack(list(policies.values())) == pytest.approx(0.2, abs=0.03)


@pytest.mark.slow
def test_reward_prediction_learns_the_posterior_mean(tmp_path):
    settings = {"model.predicts": "reward", "data.collectors": ["random"], "train.steps": 300}
    settings |= {"task.arms": 2, "data.tasks": 8000, "train.contexts": 4}
    recipe, model, data = pretrained(tmp_path, "bernoulli_bandit", settings)
    batch = draw_batch(data, model, recipe.data_problem, 100, 1, np.random.default_rng(0))
    # Guessing the prior mean would be off by about 0.13.
    laplace = (batch.context.reward_sums + 1) / (batch.context.counts + 2)
    assert (model(batch.context, batch.queries)[:, 0] - laplace).abs().mean() < 0.04


@pytest.mark.slow
def test_images_are_stored_whole_and_judged_by_return(noise_world, tmp_path):
    from datasets import load_dataset

    recipe = tiny("four_boxes", {"task.horizon": 3})
    agents = commands.run(recipe, tmp_path)["agents"]
    assert agents["dpt"]["regret"] is None
    assert agents["dpt"]["return"]["mean"] > 0
    assert [path.name for path in (tmp_path / "eval").glob("*.png")] == ["returns.png"]
    stored = load_dataset(str(tmp_path / "data"))["train"][7]["state"][5]
    frame = load_examples(tmp_path / "data", "train").history.state[7, 5]
    assert frame.shape == FRAME
    assert frame.tobytes() == stored
    assert frame.std() > 60
    offline = commands.offline(recipe, tmp_path / "offline", tmp_path / "model")
    assert offline["cases"]["expert"]["agents"]["dpt"]["by_size"]["1"]["suboptimality"] is None


@pytest.mark.skipif(not find_spec("miniworld"), reason="needs the images extra")
def test_miniworlds_expert_ends_facing_its_own_box():
    family, rng = four_boxes.FourBoxes(), np.random.default_rng(0)
    tasks, problem = family.sample(4, rng), family.problem(1)
    history = History.blank(4, problem.spaces, problem.steps)
    rollout(*Expert().stage(problem, tasks, rng), problem, rng, [history.record])
    assert history.reward[:, 15:].all()
    assert not history.reward[:, :2].any()
    view = history.state[:, -1, 1:].reshape(4, -1, 3).astype(int)
    vivid = view[np.arange(4), np.ptp(view, axis=-1).argmax(axis=-1)]
    red_green_blue_yellow = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]])
    assert np.array_equal(vivid > 60, red_green_blue_yellow[tasks.boxes])


@pytest.mark.parametrize(
    ("family", "settings", "cause"),
    [
        ("contextual_bandit", {"model.encoding": "tally"}, "tally cannot count"),
        ("river", {"model.positions": True}, "needs model.encoding=transitions"),
        ("river", {"eval.window": 1}, "eval.window needs"),
        ("gaussian_bandit", {"model.distinct": True}, "not deterministic"),
        ("gaussian_bandit", {"model.window": 3}, "hides part of what posterior labels know"),
        ("dark_room", {"model.positions": True}, "drops the order"),
        ("dark_room", {"model.predicts": "reward"}, "needs a bandit"),
        ("key_to_door", {"model.xi": False}, "needs model.xi"),
        ("key_to_door", {"model.reads_rewards": False}, "need model.reads_rewards"),
    ],
)
def test_a_model_that_does_not_suit_is_refused_before_any_work(
    family, settings, cause, tmp_path
):
    with pytest.raises(InputError, match=cause):
        commands.run(tiny(family, settings), tmp_path / "run")
    assert not (tmp_path / "run").exists()
