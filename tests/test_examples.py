"""Every example runs, in a smaller size."""

import importlib
import sys

import pytest

from tests.helpers import ROOT, TINY

EXAMPLES = ROOT / "examples"


@pytest.mark.slow
@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_an_example_runs_and_writes_its_output(name, tmp_path, monkeypatch):
    # As when Python runs it as a script.
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    try:
        assert len(importlib.import_module(name).main(tmp_path / "out", TINY))
    finally:
        sys.modules.pop(name, None)
    assert list((tmp_path / "out").rglob("*.parquet"))
