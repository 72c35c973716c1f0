"""Up to release 0.6.0, the A/B explorer had an `explorer.json` and no other record.

It is read as the `checkpoint.json` and `config.json` that say the same. Nothing is written.
"""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from baselines.batched.beliefs import Prior
from baselines.protocol import Spaces
from data_gen.io.storage import read_json
from dpt.model.integrity import check_record, damaged

OLD_RECORD = "explorer.json"
SIZES = ("width", "layers")


def read_old_record(path: Path) -> dict[str, Any]:
    """Return the fields of a record, and under `config` those of a configuration."""
    old = read_json(path, 1, "prior", "recipe", "training", "sha256")
    check_record(old, path)
    if not _makes_sense(old):
        raise damaged(path, "has a prior, an aim or a size that no training gives")
    recipe = migrate_recipe(old["recipe"])
    # It serves any number of arms.
    spaces = asdict(Spaces((1,), 2, horizon=1))
    config = {
        "model_type": "decision_pretrained_ab_explorer",
        "spaces": spaces,
        "prior": old["prior"],
    }
    return {
        "spaces": spaces,
        "any_actions": True,
        "recipe": recipe,
        "training": old["training"],
        "sha256": {"model.safetensors": old["sha256"]},
        "config": config | {key: recipe["model"][key] for key in SIZES},
    }


def migrate_recipe(recipe: dict[str, Any]) -> dict[str, Any]:
    """Its recipe had no `model` section. Any other recipe is returned as it is."""
    if "model" in recipe or "explorer" not in recipe:
        return recipe
    schedule = dict(recipe["explorer"])
    model = {"kind": "ab_explorer"} | {key: schedule.pop(key) for key in SIZES}
    return recipe | {"model": model, "explorer": schedule}


def _makes_sense(old: dict[str, Any]) -> bool:
    """The released records have no checksum of their own."""
    try:
        prior = Prior(**old["prior"])
        return (
            isinstance(prior.is_binary, bool)
            and all(map(math.isfinite, (prior.level, prior.slope)))
            and all(0 <= x < math.inf for x in (prior.level_sd, prior.spread, prior.spread_sd))
            and old["recipe"]["task"]["aim"] in ("reward", "best")
            and all(old["recipe"]["explorer"][key] > 0 for key in SIZES)
        )
    except (KeyError, TypeError):
        return False
