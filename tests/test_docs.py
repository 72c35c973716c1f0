import re

import pytest

from dpt.commands import load_recipe
from dpt.config.checking import field_names
from dpt.config.loading import SECTIONS
from dpt.config.shifts import read_shifts
from tests.helpers import ROOT


def block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


@pytest.mark.parametrize(("page", "printed"), [("commands.md", "stderr"), ("agents.md", "[0.")])
def test_python_examples_run(page, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(block(page, "python"), {})
    assert printed in capsys.readouterr().out


def test_the_example_recipe_loads(tmp_path):
    (tmp_path / "example.yaml").write_text(block("commands.md", "yaml"))
    assert len(load_recipe(tmp_path / "example.yaml").agents["mbie_eb"].candidates) == 3


def test_the_example_shifts_are_valid(tmp_path):
    (tmp_path / "example.yaml").write_text(block("studies.md", "yaml"))
    assert len(read_shifts(load_recipe(tmp_path / "example.yaml"))) == 5


def test_every_setting_is_documented():
    page = "".join(
        (ROOT / "docs" / name).read_text()
        for name in ("commands.md", "studies.md", "finetuning.md")
    )
    keys = [f"{name}.{key}" for name, cls in SECTIONS.items() for key in field_names(cls)]
    assert [key for key in keys if f"`{key}`" not in page] == []
