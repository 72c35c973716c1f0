"""Which models are fine-tuned, and from what."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from dpt import commands
from dpt.config.recipe import Recipe
from experiments.pretrain import FOLDER

RECIPES = Path(__file__).parent / "recipes"
WORK = Path("runs/explorer")


class Model(NamedTuple):
    file: str
    # A checkpoint, an earlier stage, the recipe's own pretraining, or None for random weights.
    start: "Path | Model | Literal['pretrain'] | None"
    overrides: dict[str, Any]

    def recipe(self, extra: dict[str, Any] | None = None) -> Recipe:
        settings = {
            "workers": 1,
            "device": "cpu",
            "eval.tune_temperature": False,
            **self.overrides,
            **(extra or {}),
        }
        return commands.load_recipe(RECIPES / f"{self.file}.yaml", settings)


def _method(start: Path | None, signal: str, teacher: str | None = None) -> Model:
    return Model("methods", start, {"finetune.signal": signal, "finetune.teacher": teacher})


PRETRAINED = FOLDER / "bernoulli_bandit"
# PPO alone settles on too little exploration in long runs. Tuning gives the short runs BEB,
# and the long ones UCRL2.
TEACHING = {"signal": "teacher", "teacher": "beb, ucrl2", "teacher_share": 1, "steps": 800}
TEACHING |= {"round_steps": 50, "batch_size": 256, "adam_rate": 0.01}
TAUGHT = Model("random_mdp", None, {"finetune": TEACHING, "eval.tuning_tasks": 500})
SHIPPED = {
    "bernoulli_bandit_finetuned": Model("bernoulli_bandit", PRETRAINED, {}),
    "gaussian_bandit_finetuned": Model("gaussian_bandit", "pretrain", {}),
    "river_finetuned": Model("river", "pretrain", {}),
    "random_mdp_finetuned": Model("random_mdp", TAUGHT, {}),
    "dark_room_finetuned": Model("dark_room", FOLDER / "dark_room", {}),
    "tabular": Model("tabular", "pretrain", {}),
}
METHODS = {
    "teacher": _method(PRETRAINED, "teacher", "gittins"),
    "gaps": _method(PRETRAINED, "gaps"),
    "rewards": _method(PRETRAINED, "rewards"),
    "optimal": _method(PRETRAINED, "optimal"),
    "gaps_from_random": _method(None, "gaps"),
    "rl2": _method(None, "rewards"),
}


EVERY_SIZE = "bernoulli_bandit_finetuned"
# By pulls and arms: the total reward of RL² in Table 1 of Duan et al. (2016).
RL2_REWARDS = {
    (500, 50): 438.9,
    (500, 10): 432.5,
    (500, 5): 401.6,
    (100, 50): 84.9,
    (100, 10): 83.5,
    (100, 5): 78.7,
    (10, 50): 6.8,
    (10, 10): 6.7,
    (10, 5): 6.7,
}
