"""The explorers that release 0.6.0 wrote. Never regenerate these: add a folder, or migrate."""

import json
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file
from transformers import AutoModel

from dpt import Policy, commands
from dpt.model.checkpoint import load_model, save_checkpoint
from dpt.model.folder import read_record

RELEASE = Path(__file__).parent / "0.6.0"
ROWS = {"explorer": "explorer", "generalist": "generalist", "ab_explorer": "explorer"}


def stored_agents(name):
    return json.loads((RELEASE / name / "eval" / "summary.json").read_text())["agents"]


@pytest.mark.slow
@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize(("name", "row"), ROWS.items())
def test_checkpoint_gives_its_stored_regret(name, row, tmp_path):
    recipe = commands.load_recipe(RELEASE / name / "eval" / "recipe.yaml")
    found = commands.evaluate(recipe, tmp_path, RELEASE / name / "model")["agents"]
    assert found[row]["regret"] == pytest.approx(stored_agents(name)[row]["regret"], rel=1e-4)


@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize("name", ROWS)
def test_results_rebuild_their_summary(name, tmp_path):
    rebuilt = commands.report([RELEASE / name], tmp_path)["agents"]
    for row, stored in stored_agents(name).items():
        assert rebuilt[row]["regret"] == pytest.approx(stored["regret"])
        assert rebuilt[row]["definition"] == stored["definition"]
        assert rebuilt[row].get("network") == stored.get("network")


def test_explorer_for_batches_favours_a_clear_leader(tmp_path):
    (tmp_path / "totals.csv").write_text("arm,trials,successes\na,200,20\nb,200,120\n")
    model = RELEASE / "ab_explorer" / "model"
    policy = Policy(model, totals=tmp_path / "totals.csv", traffic=400)
    assert policy.probabilities()[1] > 0.9


@pytest.mark.slow
def test_an_explorer_json_is_migrated_without_touching_its_folder(tmp_path):
    folder = shutil.copytree(RELEASE / "ab_explorer" / "model", tmp_path / "old")
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    old = read_record(folder)
    (saved := tmp_path / "new").mkdir()
    save_checkpoint(load_model(folder), saved, old.recipe, old.training)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before

    assert (old.kind, old.settings.width, old.finished) == ("ab_explorer", 8, True)
    assert read_record(saved).config["prior"] == json.loads(before["explorer.json"])["prior"]
    weights = AutoModel.from_pretrained(saved).state_dict()
    stored = load_file(folder / "model.safetensors")
    assert weights.keys() == stored.keys()
    assert all(weights[name].equal(stored[name]) for name in stored)
