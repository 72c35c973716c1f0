"""Labels, priors and families of the user's own."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

from baselines.errors import InputError
from data_gen.datasets.reading import load_dataset, load_examples
from data_gen.tasks import digits
from dpt import Policy, commands
from dpt.config.agents import sample_agent
from dpt.config.changes import read_mix
from tests.helpers import score, tiny

pytestmark = pytest.mark.usefixtures("without_figures")

CODE = """
import numpy as np
from baselines.options import options
from baselines.priors.rewards import BetaRewards
from baselines.protocol import Problem, Situation, Spaces
from data_gen.tasks.bandits import bandits
from data_gen.tasks.base import Family, Tasks

def Best(tasks, situation): return tasks.optimal_at(situation)
def flat(tasks, situation): return np.zeros(len(tasks))
def endless(tasks, situation): return tasks.gaps_at(situation) + np.inf
def faulty(*given): return 1 / 0

class Pulls:
    def __init__(self, problem, tasks, rng):
        self.pulls = np.zeros((len(tasks), problem.spaces.actions))
    def label(self, situation): return self.pulls
    def observe(self, transition):
        self.pulls[np.arange(len(self.pulls)), transition.action] += 1

def Uniform(problem): return BetaRewards()
def True_(problem): return problem.prior

class Short:
    def __init__(self, problem): pass
    def sample(self, tally, rng): return tally.counts[:, 0, :2]

@options
class Arms(Family):
    arms: int = 3
    Name: str = "Plain"
    def problem(self, episodes=None):
        return Problem(Spaces((1,), self.arms, 1), episodes or 9, None, binary_rewards=True)
    def sample(self, count, rng):
        return bandits(rng.random((count, self.arms)), "bernoulli")

class Few(Arms):
    def sample(self, count, rng):
        return bandits(np.eye(3)[rng.integers(3, size=count)], "bernoulli")

class Parted(Few):
    def sample_split(self, split, count, rng):
        return bandits(np.eye(3)[np.full(count, int(split == "test"))], "bernoulli")

class Narrow(Arms):
    def sample(self, count, rng): return bandits(rng.random((count, 2)), "bernoulli")

class Unseeded(Arms):
    def sample(self, count, rng): return super().sample(count, np.random.default_rng())

class Broken(Arms):
    def sample(self, count, rng): return 1 / 0

class Empty(Family): pass

class Walks(Tasks):
    def __init__(self, count): self.state = np.zeros(count, int)
    def __len__(self): return len(self.state)
    def reset(self, rng): self.state[:] = 0
    def situation(self, step, active): return Situation(self.state, step, active)
    def gaps_at(self, situation): return np.full((len(self), 2), np.nan)
    def step(self, action, rng):
        self.state += action
        return self.state, 1.0 * action, np.zeros(len(self), bool)

class Walk(Family):
    def problem(self, episodes=None):
        return Problem(Spaces((4,), 2, 3), 3 * (episodes or 4), None)
    def sample(self, count, rng): return Walks(count)
"""


@pytest.fixture(autouse=True)
def code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("theirs.py").write_text(CODE)
    yield
    sys.modules.pop("theirs", None)


def forbid_importing():
    Path("theirs.py").write_text("raise SystemExit('imported')")
    sys.modules.pop("theirs", None)


def collect(family, settings):
    source = tiny(family, settings).source()
    return source.collect("train", 8, np.random.default_rng(0))[0][1]


def test_own_labels_change_no_history_and_can_be_a_star():
    ours, theirs = (collect("river", {"data.labels": n}) for n in ("optimal", "theirs:Best"))
    np.testing.assert_equal(theirs["reward"], ours["reward"])
    steps = np.arange(ours["state"].shape[1]) % ours["optimal"].shape[1]
    expected = ours["optimal"][np.arange(len(ours["state"]))[:, None], steps, ours["state"]]
    np.testing.assert_equal(theirs["step_targets"], expected)


def test_a_labelling_class_has_seen_only_the_earlier_steps():
    columns = collect("bernoulli_bandit", {"data.labels": "theirs:Pulls"})
    pulls = np.eye(5)[columns["action"]]
    np.testing.assert_equal(columns["step_targets"], pulls.cumsum(axis=1) - pulls)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("theirs:flat", "a target per task and action"),
        ("theirs:endless", "must be finite"),
        ("theirs:faulty", "ZeroDivisionError at theirs.py, line 12"),
        ("theirs:Short", "has no method label"),
        ("best", "or your own"),
    ],
)
def test_faulty_labels_are_named(labels, cause):
    with pytest.raises(InputError, match=cause):
        collect("bernoulli_bandit", {"data.labels": labels})


def test_data_with_own_labels_is_checked_on_a_rerun_and_trains_without_the_code():
    settings = {"data.labels": "theirs:Best"}
    commands.generate(tiny("bernoulli_bandit", settings), "data")
    Path("theirs.py").write_text(CODE.replace("tasks.optimal_at", "tasks.gaps_at"))
    with pytest.raises(InputError, match="now makes other data"):
        commands.generate(tiny("bernoulli_bandit", settings), "data")
    forbid_importing()
    commands.train(tiny("bernoulli_bandit", settings), "data", "model")
    assert (
        json.loads(Path("model/checkpoint.json").read_text())["recipe"]["data"]["labels"]
        == "theirs:Best"
    )


@pytest.mark.parametrize(
    ("family", "kind", "prior"),
    [
        *(
            ("bernoulli_bandit", f"{k}thompson", "Uniform")
            for k in ("", "sharpened_", "optimistic_")
        ),
        *(
            ("random_mdp", kind, "True_")
            for kind in (
                "psrl",
                "optimistic_psrl",
                "thompson_resampling",
                "beb",
                "psrl_true_prior",
                "sharpened_psrl",
                "greedy_true_prior",
            )
        ),
    ],
)
def test_an_agent_given_its_usual_prior_as_the_users_plays_the_same(family, kind, prior):
    usual = {"kind": kind, "tune": False}
    recipe = tiny(family, {"agents": {"a": usual, "b": usual | {"prior": f"theirs:{prior}"}}})
    ours, theirs = (recipe.agents[label].candidates[0] for label in "ab")
    np.testing.assert_allclose(
        *(score(recipe.task, each, 3, 3).regret for each in (ours, theirs))
    )
    assert sample_agent(theirs, recipe.eval_problem).prior == f"theirs:{prior}"


def test_results_with_an_own_prior_are_tuned_and_never_outlive_its_code():
    settings = {"agents.psrl_tuned.prior": "theirs:True_", "eval.agents": "psrl_tuned"}
    recipe = tiny("random_mdp", settings | {"task.states": 3, "eval.episodes": 2})
    assert list(recipe.agents["psrl_tuned"].open) == ["sharpness"]
    assert commands.evaluate(recipe, "out")["agents"]["psrl_tuned"]["prior"].startswith(
        "theirs:True_"
    )
    Path("theirs.py").write_text(CODE + "\n# Edited.")
    with pytest.raises(InputError, match="fingerprint"):
        commands.evaluate(recipe, "out")


@pytest.mark.parametrize(
    ("family", "agent", "cause"),
    [
        (
            "bernoulli_bandit",
            {"kind": "thompson", "prior": "theirs:Short"},
            r"must give \(1, 5\)",
        ),
        ("bernoulli_bandit", {"kind": "thompson", "prior": "theirs:faulty"}, "line 12"),
        ("bernoulli_bandit", {"kind": "thompson", "prior": "flat"}, "or your own"),
        ("bernoulli_bandit", {"kind": "ucb", "prior": "theirs:Short"}, "unknown setting"),
        ("river", {"kind": "psrl", "prior": "theirs:Short"}, "return transitions and rewards"),
        ("river", {"kind": "beb", "prior": "theirs:True_"}, "has no method mean"),
        ("river", {"kind": "psrl", "prior": "theirs:True_", "rewards": "beta"}, "conjugate"),
    ],
)
def test_a_faulty_prior_is_refused_on_loading(family, agent, cause):
    with pytest.raises(InputError, match=cause):
        tiny(family, {"agents.own": agent, "eval.agents": "own"})


def test_a_checkpoint_of_an_own_class_acts_without_importing_it():
    recipe = tiny("theirs:Arms", {"task.arms": "4", "task.Name": "Mixed Case"})
    commands.generate(recipe, "data")
    commands.train(recipe, "data", "model")
    task = json.loads(Path("model/checkpoint.json").read_text())["recipe"]["task"]
    assert (task["arms"], task["Name"], task["facts"]["binary_rewards"]) == (
        4,
        "Mixed Case",
        True,
    )

    Path("theirs.py").write_text(
        CODE.replace("rng.random((count, self", "0.5 * rng.random((count, self")
    )
    with pytest.raises(InputError, match="fingerprint"):
        commands.train(recipe, "data", "other")
    forbid_importing()
    assert b"Arms" not in pickle.dumps(recipe.task).replace(b"theirs:Arms", b"")
    assert Policy("model").act() in range(4)


def test_a_change_of_an_own_class_keeps_its_other_options():
    recipe = tiny("theirs:Arms", {"task.name": "A", "finetune.mix": [{"task.arms": [2, 5]}]})
    assert [case.task.options for case in read_mix(recipe)] == [
        {"arms": n, "Name": "A"} for n in (2, 5)
    ]


def test_an_own_class_splits_its_tasks_or_the_table_says_that_it_does_not():
    few, parted = (tiny(f"theirs:{name}").task for name in ("Few", "Parted"))
    assert "also occur in training" in few.facts()["remark"]
    assert "remark" not in parted.facts()
    tested = parted.sample_split("test", 2, np.random.default_rng(0))
    assert tested.mdps.rewards.tolist() == [[[0, 1, 0]]] * 2


def test_own_tasks_may_step_in_place_and_know_no_optimum():
    assert tiny("theirs:Walk").data.labels == "learner"
    columns = collect("theirs:Walk", {})
    np.testing.assert_equal(columns["next_state"], columns["state"] + columns["action"])


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("Arms", {"task.arm": 3}, "did you mean task.arms"),
        ("Arms", {"task.arms": "many"}, "task.arms cannot be many"),
        ("Walk", {"task.size": 3}, "needs @options"),
        ("Narrow", {}, "gave 2 arms, and its problem has 3 arms"),
        ("Unseeded", {}, "only from the generator"),
        ("Broken", {}, r"ZeroDivisionError at theirs.py, line \d+"),
        ("Empty", {}, "has no method problem"),
        ("Short", {}, "must be a subclass"),
    ],
)
def test_a_faulty_family_is_refused_on_loading(name, settings, cause):
    with pytest.raises(InputError, match=cause):
        tiny(f"theirs:{name}", settings)


def test_a_dataset_opens_with_its_values_unless_it_is_damaged():
    commands.generate(tiny("bernoulli_bandit"), "data")
    opened = load_dataset("data")
    assert opened[:]["reward"] == load_examples(Path("data"), "train").history.reward.tolist()
    assert (len(opened), len(load_dataset("data", "validation")), opened.cache_files) == (
        57,
        3,
        [],
    )
    with pytest.raises(InputError, match="train or validation"):
        load_dataset("data", "test")
    Path("data/train-00000.parquet").write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        load_dataset("data")


def test_digits_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setattr(digits, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"\.\[digits\]"):
        commands.evaluate(tiny("digits"), "out")
    assert not Path("out").exists()
