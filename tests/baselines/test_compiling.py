"""Compiled functions follow their source."""

import importlib
import sys

INNER = "from baselines.compiling import njit\n@njit()\ndef inner():\n    return {}\n"
OUTER = "from callee import inner, njit\n@njit()\ndef outer():\n    return inner()\n"


def test_a_cached_function_follows_an_edit_to_one_that_it_calls(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "caller.py").write_text(OUTER)
    for value in (1, 20):
        (tmp_path / "callee.py").write_text(INNER.format(value))
        importlib.invalidate_caches()
        found = importlib.import_module("caller").outer()
        del sys.modules["caller"], sys.modules["callee"]
        assert found == value
