"""Which models are trained, and how each is judged."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dpt import commands
from dpt.config.recipe import Recipe
from dpt.config.settings import COLDEST

RECIPES = Path(__file__).parent / "recipes"

# The command, and what it overrides.
EVALUATIONS: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
    "online": (commands.evaluate, {}),
    "one_episode": (commands.evaluate, {"eval.window": 1, "eval.agents": []}),
    "greedy": (commands.evaluate, {"eval.temperature": COLDEST, "eval.agents": []}),
    "offline": (commands.offline, {}),
    "shift": (commands.shift, {}),
}


@dataclass(frozen=True)
class Experiment:
    file: str
    evaluations: tuple[str, ...] = ("online",)
    overrides: dict[str, Any] = field(default_factory=dict)
    # Headline experiments get several training seeds, which share their test tasks.
    headline: bool = False

    def recipe(self, seed: int, extra: dict[str, Any] | None = None) -> Recipe:
        settings = {"seed": seed, "eval.seed": 0, "workers": 1, **self.overrides}
        # The paper samples at a temperature of 1.
        settings["eval.tune_temperature"] = False
        return commands.load_recipe(RECIPES / f"{self.file}.yaml", settings | (extra or {}))


def _variant(file: str, overrides: dict[str, Any]) -> Experiment:
    return Experiment(file, overrides={"eval.agents": [], **overrides})


def _share(percent: int, labels: str = "posterior") -> Experiment:
    mix = {"thompson": percent, "random": 100 - percent}
    return _variant("thompson_share", {"data.collectors": mix, "data.labels": labels})


# Percentages of Thompson data.
SHARES = (0, 10, 50, 100)
BOTH = ("online", "offline")
EXPERIMENTS = {
    "bandit": Experiment("bandit", ("shift", "offline"), headline=True),
    "dark_room": Experiment("dark_room", (*BOTH, "one_episode"), headline=True),
    "four_boxes": Experiment("four_boxes", BOTH),
    "river": Experiment("river", ("shift",)),
    "key_to_door": Experiment("key_to_door"),
    "dark_room_learner": Experiment("dark_room_learner", BOTH),
    "dark_room_distillation": Experiment("dark_room_distillation", BOTH),
    "bandit_expert": Experiment("bandit_expert", ("offline",)),
    "contextual": Experiment("contextual"),
    "linear": Experiment("linear", BOTH, headline=True),
    "linear_distillation": Experiment("linear_distillation"),
    "linear_rewards": Experiment("linear_rewards", ("online", "greedy")),
    "permuted": Experiment("permuted", BOTH, headline=True),
    "stitching": Experiment("stitching", ("offline",), headline=True),
    **{f"share_{percent}": _share(percent) for percent in SHARES[:-1]},
    **{f"share_{percent}_optimal": _share(percent, "optimal") for percent in SHARES[:-1]},
    "share_100": Experiment("thompson_share"),
    # A variant whose steps cost more or less takes fewer or more of them.
    "bandit_tally": _variant(
        "thompson_share", {"model.encoding": "tally", "train.contexts": 8, "train.steps": 4200}
    ),
    "bandit_optimal": _variant("thompson_share", {"data.labels": "optimal"}),
    "bandit_adamw": _variant("thompson_share", {"train.optimizer": "adamw"}),
    "river_short": Experiment("river_short"),
    "river_transitions": _variant(
        "river_short",
        {
            "model.encoding": "transitions",
            "model.context_layers": 0,
            "model.query_layers": 3,
            "train.batch_size": 8,
            "train.contexts": 6,
            "train.steps": 700,
        },
    ),
    "river_one_collector": _variant("river_short", {"data.collectors": ["random"]}),
    "river_no_xi": _variant("river_short", {"model.xi": False}),
}
