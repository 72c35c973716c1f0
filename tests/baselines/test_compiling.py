"""Compiled functions follow their source, and their cache changes no result."""

import importlib
import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT

INNER = "from baselines.compiling import njit\n@njit()\ndef inner():\n    return {}\n"
OUTER = "from callee import inner, njit\n@njit()\ndef outer():\n    return inner()\n"
REGRET = """
from dpt import load_recipe
from dpt.evaluation.scoring import TaskSet

recipe = load_recipe("experiments.explorer.families:doses", {"eval.episodes": 40})
agent = recipe.agents["thompson_true_prior"].candidates[0]
tasks = TaskSet(recipe.task, recipe.eval_problem, 0, "test", 500)
print(tasks.score(agent.build).regret.sum())
"""


def test_a_cached_function_follows_an_edit_to_one_that_it_calls(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "caller.py").write_text(OUTER)
    for value in (1, 20):
        (tmp_path / "callee.py").write_text(INNER.format(value))
        importlib.invalidate_caches()
        found = importlib.import_module("caller").outer()
        del sys.modules["caller"], sys.modules["callee"]
        assert found == value


@pytest.mark.slow
def test_the_run_that_compiles_has_the_result_of_later_ones(tmp_path):
    """Thinning a sample magnifies a difference in the last digit of a sum."""
    first, later = (
        subprocess.check_output(
            [sys.executable, "-c", REGRET],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
            cwd=ROOT,
        )
        for _ in range(2)
    )
    assert float(first) == float(later)
