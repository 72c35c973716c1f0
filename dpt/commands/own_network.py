"""Trying the user's own code in a method, before any work is spent on it."""

import inspect

import numpy as np

from data_gen.io import own_modules
from data_gen.io.own_code import fingerprint, resolve
from data_gen.io.storage import checksum
from dpt.config.recipe import Recipe
from dpt.methods.protocol import Method


def check_network(recipe: Recipe, method: Method) -> dict[str, str]:
    """Return what shows a later change in the user's code: its files, and its outputs."""
    method.network.require_trust(recipe.named_code)
    outputs = method.probe(recipe)
    files = own_modules.sources()
    modules = {getattr(inspect.getmodule(resolve(path)), "__name__", "") for path in outputs}
    traces = {f"module {name}": checksum(files[name]) for name in modules & files.keys()}
    for path, output in outputs.items():
        # Rounding hides a machine's last digits, and adding zero hides the sign of −0.
        traces[f"the output of {path}"] = fingerprint(np.asarray(output).round(2) + 0.0)
    return traces
