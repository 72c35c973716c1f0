"""Where the models are tested. The baselines are always `eval.agents=all`."""

from pathlib import Path
from typing import Any, NamedTuple

from dpt import commands
from dpt.config.recipe import Recipe

WORK = Path("runs/regret")


class Suite(NamedTuple):
    title: str
    family: str
    overrides: dict[str, Any]
    # By their names in the table: each training seed's folder, in experiments/checkpoints.
    models: dict[str, tuple[str, ...]]
    # How many explorers are trained for it.
    explorer_seeds: int = 1

    def recipe(self, extra: dict[str, Any] | None = None) -> Recipe:
        shared = {"workers": 1, "device": "cpu", "eval.agents": "all", "eval.tuning_tasks": 500}
        return commands.load_recipe(self.family, shared | self.overrides | (extra or {}))


def _seeds(name: str) -> tuple[str, ...]:
    return name, f"{name}_seed1", f"{name}_seed2"


def _random_mdp(episodes: int, models: dict[str, tuple[str, ...]]) -> Suite:
    # Planning 32 draws at every step would take longer than all the other agents together.
    overrides = {"agents.greedy_true_prior_each_step.draws": 8}
    overrides |= {"eval.episodes": episodes, "eval.tasks": 2000}
    if episodes > 10:
        overrides |= {"eval.tasks": 1000, "eval.tuning_tasks": 250}
    title = f"`random_mdp`, {episodes} episodes"
    return Suite(title, "random_mdp", overrides, models, explorer_seeds=0 if models else 1)


GENERALIST = {"generalist": ("generalist",)}
OWN = "experiments.explorer.families:"
SUITES = {
    "riverswim": Suite(
        "`riverswim`",
        "riverswim",
        {"eval.tasks": 400, "eval.tuning_tasks": 100},
        {"dpt": _seeds("river"), **GENERALIST},
        explorer_seeds=0,
    ),
    "river": Suite(
        "`river`",
        "river",
        {"eval.tasks": 2000},
        {"dpt": _seeds("river")},
        explorer_seeds=3,
    ),
    "frozen_lake": Suite(
        "`frozen_lake`",
        "frozen_lake",
        {"eval.tasks": 400, "eval.tuning_tasks": 200},
        {"dpt": ("frozen_lake",)},
        explorer_seeds=3,
    ),
    "random_mdp_100": _random_mdp(100, {}),
    "random_mdp_50": _random_mdp(50, {"dpt": ("random_mdp",)}),
    "random_mdp_10": _random_mdp(10, {}),
    "gaussian_bandit": Suite(
        "`gaussian_bandit`",
        "gaussian_bandit",
        {"eval.tasks": 4000, "eval.tuning_tasks": 1000},
        {"dpt": _seeds("gaussian_bandit")},
    ),
    "bernoulli_bandit": Suite(
        "`bernoulli_bandit`",
        "bernoulli_bandit",
        {"eval.tasks": 4000, "eval.tuning_tasks": 1000},
        {"dpt": ("bernoulli_bandit",)},
    ),
    "two_arms": Suite(
        "Bernoulli, 2 arms, 60 pulls",
        "bernoulli_bandit",
        {"task.arms": 2, "eval.episodes": 60, "eval.tasks": 20_000, "eval.tuning_tasks": 4000},
        {},
    ),
    "four_codes": Suite("`four_codes`", "four_codes", {"eval.tasks": 1000}, GENERALIST),
    "doses": Suite("`doses`", f"{OWN}doses", {"eval.episodes": 40, "eval.tasks": 4000}, {}),
    "maintenance": Suite(
        "`maintenance`",
        f"{OWN}maintenance",
        {"eval.episodes": 30, "eval.tasks": 1000, "eval.tuning_tasks": 250},
        {},
        explorer_seeds=3,
    ),
    "six_arms": Suite(
        "`six_arms`",
        "six_arms",
        {
            "task.horizon": 20,
            "eval.episodes": 100,
            "eval.tasks": 400,
            "eval.tuning_tasks": 100,
        },
        GENERALIST,
        explorer_seeds=0,
    ),
    # Regret never falls, so these episodes alone rule out the agents without the room's prior.
    "dark_room_start": Suite(
        "`dark_room`, 3 episodes",
        "dark_room",
        {"eval.episodes": 3, "eval.tasks": 40, "eval.tuning_tasks": 10},
        {},
        explorer_seeds=0,
    ),
    "dark_room": Suite(
        "`dark_room`",
        "dark_room",
        {
            "eval.tasks": 200,
            "eval.tuning_tasks": 100,
            "eval.agents": "room_search, psrl_refuted, psrl_each_step, psrl_true_prior",
        },
        {},
    ),
}


def trained_explorer(name: str, seed: int, minutes: float | None = None) -> Path:
    """Train one for a suite, by default with the default effort, unless it is there."""
    out = WORK / name / f"trained-seed{seed}{f'-{minutes}min' if minutes else ''}"
    explorer = {"minutes": minutes} if minutes else True
    # Whatever its training seed, it tunes on the baselines' validation tasks.
    settings = {"seed": seed, "eval.seed": 0, "explorer": explorer, "eval.agents": []}
    recipe = SUITES[name].recipe(settings)
    commands.train(recipe, None, out)
    return out
