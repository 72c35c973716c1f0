import json
import shlex
import sys

import pytest

from dpt.cli import main
from dpt.commands import load_recipe
from dpt.config.checking import field_names
from dpt.config.loading import SECTIONS
from dpt.config.shifts import read_shifts
from tests.helpers import ROOT, block


@pytest.mark.parametrize(("page", "printed"), [("commands.md", "stderr"), ("agents.md", "[0.")])
def test_python_examples_run(page, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(block(page, "python"), {})
    assert printed in capsys.readouterr().out


def test_the_tutorial_runs_and_shows_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name, language in {
        "doses.py": "python",
        "doses.yaml": "yaml",
        "trial.csv": "csv",
    }.items():
        (tmp_path / name).write_text(block("tutorial.md", language))
    run, act = (shlex.split(block("tutorial.md", "sh", i))[1:] for i in range(2))
    main([*run, "--workers=1"])
    summary = json.loads((tmp_path / "runs/doses/eval/summary.json").read_text())
    lead = summary["agents"]["thompson"]["regret_minus_dpt"]
    assert lead["mean"] > 4 * lead["stderr"]

    capsys.readouterr()
    main(act)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    model, thompson = next(map(float, row[1:]) for row in rows if row[:1] == ["2"])
    assert model < thompson / 2
    exec(block("tutorial.md", "python", 1), {})


@pytest.mark.parametrize(("page", "index"), [("logs.md", 0), ("own-problems.md", 2)])
def test_the_gymnasium_examples_take_steps(page, index, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(block(page, "python", index), names := {})
    assert names["state"] in names["env"].observation_space


def test_the_example_recipe_loads(tmp_path):
    (tmp_path / "example.yaml").write_text(block("commands.md", "yaml"))
    assert len(load_recipe(tmp_path / "example.yaml").agents["mbie_eb"].candidates) == 3


def test_the_example_shifts_are_valid(tmp_path):
    (tmp_path / "example.yaml").write_text(block("studies.md", "yaml"))
    assert len(read_shifts(load_recipe(tmp_path / "example.yaml"))) == 5


def test_every_setting_is_documented():
    page = "".join(
        (ROOT / "docs" / name).read_text()
        for name in ("commands.md", "studies.md", "finetuning.md", "deep.md")
    )
    keys = [f"{name}.{key}" for name, cls in SECTIONS.items() for key in field_names(cls)]
    assert [key for key in keys if f"`{key}`" not in page] == []
