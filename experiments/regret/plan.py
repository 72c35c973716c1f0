"""Where each shipped checkpoint is tested. The baselines are always `eval.agents=all`."""

from typing import Any, NamedTuple

from dpt import commands
from dpt.config.recipe import Recipe


class Model(NamedTuple):
    # Its training seeds' folders, in experiments/checkpoints.
    checkpoints: tuple[str, ...]
    each_step: bool = False


class Suite(NamedTuple):
    title: str
    family: str
    overrides: dict[str, Any]
    # By their names in the table. `dpt` is pretrained, and no more.
    models: dict[str, Model]

    def recipe(self, extra: dict[str, Any] | None = None) -> Recipe:
        shared = {"workers": 1, "device": "cpu", "eval.agents": "all", "eval.tuning_tasks": 500}
        return commands.load_recipe(self.family, shared | self.overrides | (extra or {}))


def _seeds(name: str) -> Model:
    return Model((name, f"{name}_seed1", f"{name}_seed2"))


def _both_timings(name: str) -> dict[str, Model]:
    return {"finetuned": Model((name,)), "finetuned_each_step": Model((name,), each_step=True)}


def _random_mdp(episodes: int, models: dict[str, Model]) -> Suite:
    # Planning 32 draws at every step would take longer than all the other agents together.
    overrides = {"agents.greedy_true_prior_each_step.draws": 8}
    overrides |= {"eval.episodes": episodes, "eval.tasks": 2000}
    if episodes > 10:
        overrides |= {"eval.tasks": 1000, "eval.tuning_tasks": 250}
    return Suite(f"`random_mdp`, {episodes} episodes", "random_mdp", overrides, models)


TABULAR = {"tabular": Model(("tabular",))}
EVERY_SIZE = {"finetuned": Model(("bernoulli_bandit_finetuned",))}
SUITES = {
    "riverswim": Suite(
        "`riverswim`",
        "riverswim",
        {"eval.tasks": 400, "eval.tuning_tasks": 100},
        {"dpt": _seeds("river"), **TABULAR},
    ),
    "river": Suite(
        "`river`",
        "river",
        {"eval.tasks": 2000},
        {"dpt": _seeds("river"), **_both_timings("river_finetuned")},
    ),
    "frozen_lake": Suite(
        "`frozen_lake`",
        "frozen_lake",
        {"eval.tasks": 400, "eval.tuning_tasks": 200},
        {"dpt": Model(("frozen_lake",))},
    ),
    "random_mdp_100": _random_mdp(100, _both_timings("random_mdp_finetuned")),
    "random_mdp_50": _random_mdp(50, {"dpt": Model(("random_mdp",))}),
    "random_mdp_10": _random_mdp(10, _both_timings("random_mdp_finetuned")),
    "gaussian_bandit": Suite(
        "`gaussian_bandit`",
        "gaussian_bandit",
        {"eval.tasks": 4000, "eval.tuning_tasks": 1000},
        {"dpt": _seeds("gaussian_bandit"), "finetuned": Model(("gaussian_bandit_finetuned",))},
    ),
    "bernoulli_bandit": Suite(
        "`bernoulli_bandit`",
        "bernoulli_bandit",
        {"eval.tasks": 4000, "eval.tuning_tasks": 1000},
        {"dpt": Model(("bernoulli_bandit",)), **EVERY_SIZE},
    ),
    "two_arms": Suite(
        "Bernoulli, 2 arms, 60 pulls",
        "bernoulli_bandit",
        {"task.arms": 2, "eval.episodes": 60, "eval.tasks": 20_000, "eval.tuning_tasks": 4000},
        EVERY_SIZE,
    ),
    "four_codes": Suite("`four_codes`", "four_codes", {"eval.tasks": 1000}, TABULAR),
    "six_arms": Suite(
        "`six_arms`",
        "six_arms",
        {
            "task.horizon": 20,
            "eval.episodes": 100,
            "eval.tasks": 400,
            "eval.tuning_tasks": 100,
        },
        TABULAR,
    ),
    # Regret never falls, so these episodes alone rule out the agents without the room's prior.
    "dark_room_start": Suite(
        "`dark_room`, 3 episodes",
        "dark_room",
        {"eval.episodes": 3, "eval.tasks": 40, "eval.tuning_tasks": 10},
        {},
    ),
    "dark_room": Suite(
        "`dark_room`",
        "dark_room",
        {
            "eval.tasks": 1000,
            "eval.tuning_tasks": 100,
            "eval.agents": "room_search, psrl_refuted, psrl_each_step, psrl_true_prior",
        },
        {"finetuned": Model(("dark_room_finetuned",))},
    ),
}
