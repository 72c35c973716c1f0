"""RL² (Duan et al. 2016)."""

from typing import TYPE_CHECKING

from baselines.errors import InputError
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.methods.protocol import Plan, Training
from dpt.predictors.finetuning_plan import plan_finetuning
from dpt.predictors.method import PredictorMethod

if TYPE_CHECKING:
    from dpt.training.trainer import Setup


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
        return {"finetune": {"signal": "rewards"}}

    def plan(self, recipe: Recipe) -> Plan:
        if recipe.finetune.signal != "rewards":
            raise InputError("RL² learns from rewards; for true gaps, use `dpt finetune`")
        return plan_finetuning(recipe, self, recipe.overriding(recipe.finetune))

    def setup(self, training: Training) -> "Setup":
        from dpt.predictors.finetuning import finetuning_setup

        return finetuning_setup(training, self.network)
