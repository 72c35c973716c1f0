"""The fine-tuned checkpoints, on fewer tasks than their published tables use."""

import json
from functools import partial

import pytest

from baselines.bandit.gittins import Gittins
from baselines.tabular.beb import BEB
from baselines.tabular.informed import SharpenedPSRL
from baselines.tabular.psrl import PSRL
from baselines.tabular.room_search import RoomSearch
from data_gen.io.storage import first_difference
from dpt.agents.model_agent import ModelAgent
from dpt.commands import load_recipe
from dpt.evaluation.scoring import TaskSet
from dpt.model.checkpoint import load_model
from dpt.model.folder import read_record
from experiments.explorer.plan import SHIPPED
from experiments.pretrain import FOLDER
from experiments.regret import headline
from experiments.regret.plan import SUITES
from tests.helpers import stderr


@pytest.mark.parametrize("name", SHIPPED)
def test_checkpoints_are_small_and_come_from_their_recipes(name):
    record, expected = read_record(FOLDER / name), SHIPPED[name].recipe().settings("finetune")
    assert record.finished
    assert sum(file.stat().st_size for file in record.folder.iterdir()) < 2e6
    stored = {key: record.recipe[key] for key in expected}
    assert first_difference(stored, json.loads(json.dumps(expected))) == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "arms", "pulls"),
    [("bernoulli_bandit", 2, 60), ("bernoulli_bandit", 30, 20), ("gaussian_bandit", 5, 100)],
)
def test_model_is_close_to_the_gittins_index(family, arms, pulls):
    task = load_recipe(family, {"task.arms": arms}).task
    task_set = TaskSet(task, task.problem(pulls), 1, "test", 500, measures_kl=False)
    model = task_set.score(
        partial(ModelAgent, load_model(FOLDER / f"{family}_finetuned"))
    ).regret
    excess = model - 1.05 * task_set.score(Gittins().build).regret
    assert excess.mean() < 3 * stderr(excess)


def regrets(case, baseline, tasks, episodes):
    (checkpoint,) = next(m for n, m in SUITES[case].models.items() if n != "dpt").checkpoints
    task, model = load_recipe(SUITES[case].family).task, load_model(FOLDER / checkpoint)
    task_set = TaskSet(task, task.problem(episodes), 1, "test", tasks)
    return task_set.score(partial(ModelAgent, model)).regret, task_set.score(
        baseline.build
    ).regret


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "baseline", "tasks", "episodes"),
    [
        ("river", SharpenedPSRL(), 150, 50),
        ("random_mdp_10", BEB(bonus=4), 1500, 10),
        ("riverswim", PSRL(), 30, 50),
        ("four_codes", PSRL(), 500, 20),
    ],
)
def test_model_has_less_regret_than_the_baseline(case, baseline, tasks, episodes):
    model, other = regrets(case, baseline, tasks, episodes)
    assert (other - model).mean() > 3 * stderr(other - model)


def test_the_dark_room_model_finds_held_out_goals_about_as_fast_as_its_teacher():
    model, teacher = regrets("dark_room", RoomSearch(), 60, 3)
    excess = model - 1.2 * teacher
    assert excess.mean() < 3 * stderr(excess)


@pytest.mark.parametrize("name", SUITES)
def test_the_published_figures_are_those_of_the_shipped_checkpoints(name):
    published = {n: a["checkpoints"] for n, a in headline.read(name).items() if "network" in a}
    assert published == {
        label + suffix: [read_record(FOLDER / each).fingerprint for each in model.checkpoints]
        for label, model in SUITES[name].models.items()
        for suffix in ("", "_tuned")
    }
