"""RL² (Duan et al. 2016)."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from baselines.errors import InputError
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.config.settings import FinetuneSettings
from dpt.methods.protocol import Plan, Training
from dpt.predictors.finetuning_plan import plan_finetuning
from dpt.predictors.method import PredictorMethod

if TYPE_CHECKING:
    from dpt.training.trainer import Setup

# A round plays about so many steps in all, in so many tasks.
ROUND_EXPERIENCE = 32_000
FEWEST_TASKS = 32
MOST_TASKS = 256
# Playing one step costs a call of the network, and as much again for so many tasks.
TASKS_PER_CALL = 64
# An update costs as much as so many calls.
CALLS_PER_UPDATE = 25


class RL2(PredictorMethod):
    """It treats a whole run as one episode, and maximises its reward by policy gradient.

    It starts from random weights and needs no oracle or dataset. We train it with PPO, on any
    of the DPT's networks, where the paper has TRPO and a GRU.
    """

    kind = "rl2"
    name = "RL²"
    colour = "#664400"
    section = "finetune"
    schedule_section = "finetune"

    @classmethod
    def defaults(cls, usual: Settings) -> Settings:
        # Fine-tuning's own rates are for weights that are already good.
        return {"finetune": {"signal": "rewards", "muon_rate": 0.01, "adam_rate": 0.005}}

    def plan(self, recipe: Recipe) -> Plan:
        if recipe.finetune.signal != "rewards":
            raise InputError("RL² learns from rewards; for true gaps, use `dpt finetune`")
        return plan_finetuning(recipe, self, recipe.overriding(_schedule(recipe)))

    def setup(self, training: Training) -> "Setup":
        from dpt.predictors.finetuning import finetuning_setup

        return finetuning_setup(training, self.network)


def _schedule(recipe: Recipe) -> FinetuneSettings:
    """Return a training that costs about as much as that of the recipe's DPT.

    Its runs are as long as the DPT's histories, and its batches as large, so an update costs
    the same. It also has to play, and takes fewer steps to pay for that:

        steps = DPT's steps × round's updates / (round's updates + cost of the round's play)

    Any `finetune` setting that the user gave stays as it is.
    """

    def unless_given(schedule: FinetuneSettings, **values: Any) -> FinetuneSettings:
        free = {key: values[key] for key in values.keys() - recipe.given_finetune}
        return replace(schedule, **free)

    dpt = recipe.train
    schedule = unless_given(
        recipe.finetune,
        episodes=recipe.data.episodes,
        batch_size=dpt.batch_size,
        contexts=dpt.contexts,
        validate_every=dpt.validate_every,
        validation_tasks=dpt.validation_tasks,
    )
    run_steps = recipe.task.problem(schedule.episodes).steps
    schedule = unless_given(
        schedule,
        tasks=min(max(ROUND_EXPERIENCE // run_steps, FEWEST_TASKS), MOST_TASKS),
        # It could not use a count of episodes left that it has never met.
        budget=run_steps >= recipe.eval_problem.steps,
    )
    play = run_steps * (1 + schedule.tasks / TASKS_PER_CALL) / CALLS_PER_UPDATE
    updating_share = schedule.round_steps / (schedule.round_steps + play)
    return unless_given(schedule, steps=math.ceil(dpt.steps * updating_share))
