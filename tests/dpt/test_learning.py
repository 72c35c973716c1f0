import json

import numpy as np
import pytest
import safetensors.numpy

from baselines.deep.agents import DeepBaseline
from baselines.errors import InputError
from baselines.registry import AGENTS
from data_gen.datasets.reading import load_examples
from data_gen.gym.family import MountainCar
from data_gen.gym.montezuma import Montezuma
from dpt import commands
from dpt.cli import main
from dpt.training import learning
from tests.helpers import tiny

pytestmark = pytest.mark.usefixtures("without_figures")

DEEP = [name for name, cls in AGENTS.items() if issubclass(cls, DeepBaseline)]
QUICK = {
    "width": 8,
    "warmup": 4,
    "batch_size": 4,
    "period": 2,
    "target_period": 3,
    "replay": 30,
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "agent"),
    [*(("mountain_car", a) for a in DEEP), ("montezuma", "pseudo_count_dqn")],
)
def test_a_stopped_run_ends_as_an_undisturbed_one(family, agent, tmp_path, monkeypatch):
    settings = {"task.horizon": 12, f"agents.{agent}": QUICK, "data.collectors": "random"}
    settings |= {"learn": {"agent": agent, "steps": 48, "save_every": 24}}
    recipe, rollout, calls = (
        commands.load_recipe(family, settings),
        learning.rollout,
        iter(range(3)),
    )
    commands.learn(recipe, tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(learning, "rollout", lambda *given: (next(calls), rollout(*given)))
        learning.learn(
            recipe.task,
            recipe.agents[agent].candidates[0],
            recipe.learn,
            recipe.seed,
            recipe.device,
            _owned(tmp_path),
            recipe.settings("learn"),
        )
    summary = commands.learn(recipe, tmp_path / "stopped")

    whole, resumed = (
        safetensors.numpy.load_file(tmp_path / n / learning.LEARNER)
        for n in ("whole", "stopped")
    )
    np.testing.assert_equal(resumed, whole)
    assert whole["learner.fits"] == 23
    rows = [
        json.loads(row) for row in (tmp_path / "stopped/metrics.jsonl").read_text().splitlines()
    ]
    assert [row["step"] for row in rows] == [12, 24, 36, 48]
    assert [row["learn/score"] for row in rows] == summary["scores"]
    if family == "montezuma":
        assert (summary["rooms"], rows[-1]["learn/rooms"]) == (1, 1)
        assert whole["learner.replay.observation"].nbytes == (30 + 8) * 84 * 84


def _owned(folder):
    (folder / "stopped").mkdir()
    (folder / "stopped/run.json").write_bytes((folder / "whole/run.json").read_bytes())
    return folder / "stopped"


def test_the_games_first_room_is_1_and_its_end_is_a_termination():
    rng = np.random.default_rng(0)
    game = Montezuma().sample(1, rng)
    game.reset(rng)
    # Walking left falls off the platform, six lives in a row.
    assert any(game.step(np.array([4]), rng)[2][0] for _ in range(400))
    assert game.rooms == [{1}]


def test_mountain_car_shows_its_own_state_scaled_to_its_bounds():
    rng = np.random.default_rng(0)
    cars = MountainCar().sample(1, rng)
    cars.reset(rng)
    for _ in range(150):
        seen, reward, terminated = cars.step(2 * (cars.state[:, 1] >= 0), rng)
        np.testing.assert_allclose(
            seen[0] * [0.9, 0.07] - [0.3, 0], cars.envs[0].unwrapped.state, atol=1e-6
        )
        if terminated[0]:
            break
    # Pushing the way that it moves reaches the goal.
    assert (terminated[0], reward[0]) == (True, -1)


@pytest.mark.slow
def test_a_dqn_labels_an_environment_without_cells(tmp_path):
    settings = {"task.cells": None, "task.horizon": 10, "data.tasks": 6, "eval.tasks": 3}
    settings |= {
        "eval.agents": "dqn, lsvi_ucb",
        "agents.lsvi_ucb.fourier": 8,
        "agents.dqn": QUICK,
    }
    summary = commands.run(tiny("gym:CartPole-v1", settings), tmp_path)
    assert summary["spaces"]["observation_shape"] == [4]
    assert list(summary["agents"]) == ["dpt", "dpt_tuned", "dqn", "lsvi_ucb"]
    assert (load_examples(tmp_path / "data", "train").optimal_arms.sum(axis=-1) == 1).all()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--learn.agent=psrl"], "must be a DQN"),
        (["--agents.dqn.epsilon=[0.1,0.2]"], "tunes nothing"),
        (["--task.horizon=None"], "needs episodes"),
        (["--agents.dqn.frames=4"], "to stack frames"),
    ],
)
def test_what_cannot_be_learned_is_refused(flags, cause, tmp_path):
    with pytest.raises(SystemExit, match=cause):
        main(["learn", "river", "--out", str(tmp_path / "out"), *flags])
    assert not (tmp_path / "out").exists()


def test_no_episode_shares_its_stream_with_the_task_or_the_agent(tmp_path, monkeypatch):
    stream, states = learning.stream, []

    def noting(*purpose):
        # The first one's children draw the task and serve the agent.
        rngs = [stream(*purpose)] if states else stream(*purpose).spawn(2)
        states.extend(rng.random() for rng in rngs)
        return stream(*purpose)

    monkeypatch.setattr(learning, "stream", noting)
    commands.learn(commands.load_recipe("river", {"learn.steps": 60}), tmp_path)
    assert len(set(states)) == 2 + 3


def test_one_changed_byte_of_a_learner_shows_and_one_without_a_checksum_opens(tmp_path):
    recipe, path = (
        commands.load_recipe("river", {"learn.steps": 20}),
        tmp_path / learning.LEARNER,
    )
    summary, whole = commands.learn(recipe, tmp_path), path.read_bytes()
    for damaged in (
        whole[:-1] + bytes([whole[-1] ^ 1]),
        whole.replace(b'step\\": 20', b'step\\": 21'),
    ):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="is damaged"):
            commands.learn(recipe, tmp_path)
    path.write_bytes(whole)
    with safetensors.safe_open(path, "np") as file:
        record = file.metadata()["dpt"]
    safetensors.numpy.save_file(safetensors.numpy.load(whole), path, {"dpt": record})
    assert commands.learn(recipe, tmp_path) == summary


def test_a_damaged_checkpoint_is_named_and_kept(tmp_path):
    recipe = commands.load_recipe("river", {"learn.steps": 20})
    commands.learn(recipe, tmp_path)
    (tmp_path / learning.LEARNER).write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        commands.learn(recipe, tmp_path)
    assert (tmp_path / learning.LEARNER).read_bytes() == b"cut short"
