"""Learning to act, and judging it. The commands are functions in `dpt.commands`."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from dpt.agents.policy import Policy

__all__ = ["Policy"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `dpt --help` should not wait for.
    if name in __all__:
        return getattr(importlib.import_module("dpt.agents.policy"), name)
    raise AttributeError(f"module 'dpt' has no attribute '{name}'")


@wrapt.when_imported("transformers")
def _offer_to_auto_model(transformers: object) -> None:
    """The models register themselves as they are imported, which may be what led here."""
    if not {"dpt.model.network", "dpt.model.config"} & sys.modules.keys():
        importlib.import_module("dpt.model.network")
    importlib.import_module("dpt.model.dream")
    if not {"dpt.model.sequence", "dpt.model.backbones"} & sys.modules.keys():
        importlib.import_module("dpt.model.sequence")
