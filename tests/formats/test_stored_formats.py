"""Files as released versions wrote them. Never regenerate these: add a folder, or migrate."""

import json
from pathlib import Path

import pytest

from data_gen.io.storage import first_difference
from dpt import commands
from dpt.model.folder import read_record
from tests.helpers import tiny

RUNS = sorted(Path(__file__).parent.glob("v*/*"))
pytestmark = pytest.mark.parametrize(
    "run", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}"
)


def stored_agents(run):
    return json.loads((run / "eval" / "summary.json").read_text())["agents"]


def test_dataset_trains(run, tmp_path):
    commands.train(tiny(run.name), run / "data", tmp_path)
    assert read_record(tmp_path).finished


@pytest.mark.slow
def test_checkpoint_gives_its_stored_regret(run, tmp_path):
    recipe = commands.load_recipe(run / "eval" / "recipe.yaml", {"eval.agents": []})
    found = commands.evaluate(recipe, tmp_path, run / "model")["agents"]["dpt"]
    assert found["regret"] == pytest.approx(stored_agents(run)["dpt"]["regret"])


@pytest.mark.slow
def test_results_merge_with_those_of_this_version(run, tmp_path):
    recipe = commands.load_recipe(run / "eval" / "recipe.yaml")
    commands.evaluate(recipe, tmp_path / "new", run / "model")
    merged = commands.report([run, tmp_path / "new"], tmp_path / "merged")["agents"]
    for name, stored in stored_agents(run).items():
        assert merged[name]["regret"] == pytest.approx(stored["regret"])


@pytest.mark.slow
def test_results_rebuild_their_summary(run, tmp_path):
    rebuilt = commands.report([run], tmp_path)["agents"]
    for name, stored in stored_agents(run).items():
        for statistic in ("regret", "return", "worst_5_percent"):
            assert rebuilt[name][statistic] == pytest.approx(stored[statistic])
        assert rebuilt[name]["definition"] == stored["definition"]


def test_checkpoint_reads_a_log(run, tmp_path):
    (tmp_path / "log.csv").write_text("state,action,reward,next_state\n0,1,1,0\n")
    advice = commands.act(run / "model", tmp_path / "log.csv")
    assert advice.probabilities["dpt"].sum() == pytest.approx(1)


def test_what_a_run_never_read_does_not_stop_it_from_continuing():
    transformer = {"encoding": "tally", "heads": 4, "xi": True}
    dream = {"model": {"kind": "dream", "width": 48}}
    assert not first_difference({"model": dream["model"] | transformer}, dream)
    assert "model.width" in first_difference({"model": dream["model"] | {"width": 8}}, dream)

    def learning(**facts):
        return {"learn": {"steps": 9}, "task": {"facts": {"fingerprint": "a"} | facts}}

    assert not first_difference(learning(max_reward=1), learning(max_reward=0))
    assert "task.facts" in first_difference(learning(), learning(fingerprint="b"))
