"""The fine-tuned checkpoints, on fewer tasks than `docs/finetuning.md` uses."""

import json
from functools import partial

import pytest

from baselines.bandit.gittins import Gittins
from data_gen.storage import first_difference
from dpt.commands import load_recipe
from dpt.evaluation.scoring import Arena
from dpt.model.agent import ModelAgent
from dpt.model.checkpoint import load_model
from dpt.model.folder import read_record
from experiments.explorer.plan import SHIPPED
from experiments.pretrain import FOLDER
from tests.helpers import stderr


@pytest.mark.parametrize("name", SHIPPED)
def test_checkpoints_are_small_and_come_from_their_recipes(name):
    record, expected = read_record(FOLDER / name), SHIPPED[name].recipe().settings("finetune")
    assert record.finished
    assert sum(file.stat().st_size for file in record.folder.iterdir()) < 2e6
    stored = {key: record.recipe[key] for key in expected}
    assert first_difference(stored, json.loads(json.dumps(expected))) == ""


@pytest.mark.parametrize(
    ("family", "arms", "pulls"),
    [("bernoulli_bandit", 2, 60), ("bernoulli_bandit", 30, 20), ("gaussian_bandit", 5, 100)],
)
def test_model_is_close_to_the_gittins_index(family, arms, pulls):
    task = load_recipe(family, {"task.arms": arms}).task
    arena = Arena(task, task.problem(pulls), 1, "test", 500, measures_kl=False)
    model = arena.score(partial(ModelAgent, load_model(FOLDER / f"{family}_finetuned"))).regret
    excess = model - 1.05 * arena.score(Gittins().build).regret
    assert excess.mean() < 3 * stderr(excess)
