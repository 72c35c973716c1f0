"""Learning to act, and measuring it. Each command is a function, as in `dpt.evaluate`."""

# ruff: noqa: F403, F405
import importlib
from typing import TYPE_CHECKING, Any

import wrapt

from dpt.runtime.threads import limit_spinning

if TYPE_CHECKING:
    from data_gen.datasets.reading import load_dataset
    from dpt.commands import *
    from dpt.policy.policy import Policy
    from dpt.training.sources import Dataset, OwnRuns
    from dpt.training.trainer import Setup

__all__ = [
    "Dataset",
    "OwnRuns",
    "Policy",
    "Setup",
    "act",
    "benchmark",
    "compare",
    "evaluate",
    "finetune",
    "generate",
    "learn",
    "load_dataset",
    "load_recipe",
    "offline",
    "record",
    "replay",
    "report",
    "run",
    "shift",
    "train",
]
_HOMES = {
    "Dataset": "dpt.training.sources",
    "OwnRuns": "dpt.training.sources",
    "Setup": "dpt.training.trainer",
    "Policy": "dpt.policy.policy",
    "load_dataset": "data_gen.datasets.reading",
    "load_recipe": "dpt.config.loading",
}

# OpenMP reads its settings as it loads, so this cannot wait for a command.
limit_spinning()


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `dpt --help` should not wait for.
    if name in __all__:
        return getattr(importlib.import_module(_HOMES.get(name, "dpt.commands")), name)
    raise AttributeError(f"module 'dpt' has no attribute '{name}'")


@wrapt.when_imported("transformers.models.auto.configuration_auto")
def _offer_to_auto_model(module: object) -> None:
    from dpt.model.auto import offer_models

    offer_models(module)
