"""Which models are fine-tuned, from what, and where they are tested."""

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
        settings = {"workers": 1, "device": "cpu", **self.overrides, **(extra or {})}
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


class Case(NamedTuple):
    """A shipped checkpoint, and where it is compared with the baselines."""

    title: str
    checkpoint: str
    # The posterior sampler that the README sets beside it.
    sampler: str
    overrides: dict[str, Any]
    # A built-in recipe, in place of the checkpoint's own.
    family: str | None = None

    def recipe(self) -> Recipe:
        if self.family:
            return commands.load_recipe(self.family, {"workers": 1, **self.overrides})
        return SHIPPED[self.checkpoint].recipe(self.overrides)


def _each_step(tasks: int, *agents: str) -> dict[str, Any]:
    settings = {"each_step": True, "tasks": tasks, "agents": [*agents, "thompson_resampling"]}
    return {"eval": settings, f"agents.{agents[0]}.each_step": True}


EVERY_SIZE = "bernoulli_bandit_finetuned"
TWO_ARMS = {"task.arms": 2, "eval.episodes": 60, "eval.tasks": 20_000}
TWO_ARMS["eval.agents"] = "bayes_optimal, gittins, ucb_tuned, sharpened_thompson, thompson"
GENERIC = {"eval.tasks": 1000, "eval.tuning_tasks": 200, "eval.agents": "psrl, mbie_eb, ucrl2"}
CASES = {
    "two_arms": Case("Bernoulli, 2 arms, 60 pulls", EVERY_SIZE, "thompson", TWO_ARMS),
    "gaussian": Case("`gaussian_bandit`", "gaussian_bandit_finetuned", "thompson", {}),
    "river": Case("`river`", "river_finetuned", "psrl_true_prior", {}),
    **{
        f"random_mdp_{n}": Case(
            f"`random_mdp`, {n} episodes", "random_mdp_finetuned", "psrl", {"eval.episodes": n}
        )
        for n in (10, 100)
    },
    "river_each_step": Case(
        "`river`, learning at each step",
        "river_finetuned",
        "thompson_resampling",
        _each_step(1000, "greedy_true_prior") | {"agents.greedy_true_prior.draws": 8},
    ),
    "random_mdp_10_each_step": Case(
        "`random_mdp`, 10 episodes, learning at each step",
        "random_mdp_finetuned",
        "thompson_resampling",
        _each_step(4000, "beb") | {"eval.episodes": 10},
    ),
    "random_mdp_100_each_step": Case(
        "`random_mdp`, 100 episodes, learning at each step",
        "random_mdp_finetuned",
        "thompson_resampling",
        _each_step(2000, "beb", "mbie_eb", "ucrl2") | {"agents.mbie_eb.update": "step"},
    ),
    "dark_room": Case("`dark_room`", "dark_room_finetuned", "psrl_refuted", {}),
    "riverswim": Case("`tabular` on `riverswim`", "tabular", "psrl", GENERIC, "riverswim"),
    "four_codes": Case(
        "`tabular` on `four_codes`, unseen", "tabular", "psrl", GENERIC, "four_codes"
    ),
    "six_arms": Case(
        "`tabular` on `six_arms`, unseen",
        "tabular",
        "psrl",
        GENERIC | {"task.horizon": 20, "eval.episodes": 100},
        "six_arms",
    ),
}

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
