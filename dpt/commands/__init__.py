"""The commands, as functions. Each checks its input before any long work.

Repeating a call continues it. Slow imports wait until the checks have passed.
"""

from dpt.commands.judging import act, evaluate, offline, replay, report, shift
from dpt.commands.making import finetune, generate, learn, train
from dpt.commands.pipeline import run
from dpt.config.loading import load_recipe

__all__ = [
    "act",
    "evaluate",
    "finetune",
    "generate",
    "learn",
    "load_recipe",
    "offline",
    "replay",
    "report",
    "run",
    "shift",
    "train",
]
