"""The methods whose network outputs the next action. They can have any of those networks."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from baselines.errors import InputError
from baselines.protocol import AgentFactory
from baselines.ranges import Range, Ranges
from dpt.config.networks import KEYS, SequenceNetwork, choose_network
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.config.settings import EvalSettings
from dpt.methods.protocol import Method, Plan, Playing, Training

if TYPE_CHECKING:
    from dpt.training.trainer import Setup

TEMPERATURES = Range(low=0.1, high=1)
# Narrower models should keep a GPU waiting for launches, which bfloat16 adds to.
BFLOAT16_WIDTH = 128


class PredictorMethod(Method):
    model_classes = (
        "dpt.networks.transformer:DecisionPretrainedTransformer",
        "dpt.networks.sequence:SequenceModel",
    )
    is_distributed = True
    tries_unlikely_actions = False

    @classmethod
    def setting_names(cls) -> set[str]:
        return KEYS

    @classmethod
    def read(cls, given: Settings, usual: Settings, section: Any) -> Self:
        return cls(choose_network(given, usual))

    @classmethod
    def restore(cls, settings: Mapping[str, Any]) -> Self:
        """Records up to 0.4.0 hold the options of every network, as a built-in recipe may."""
        return cls(choose_network({}, settings))

    def agent(self, model: Any, **options: Any) -> AgentFactory:
        from dpt.predictors.players import player

        return player(model, **options)

    def playing(self, settings: EvalSettings) -> Playing:
        network = self.network
        if settings.window and network.context != "transitions":
            raise InputError("eval.window needs a model with the transitions encoding")
        if settings.each_step and network.context == "transitions":
            raise InputError("eval.each_step needs a model with the tally or graph encoding")
        if settings.window and network.each_step:
            raise InputError("eval.window counts episodes, and this model reads single steps")

        temperature = settings.temperature
        ranges: Ranges = {}
        if isinstance(temperature, tuple):
            ranges["temperature"] = temperature
            temperature = 1.0
        elif temperature == 1:
            ranges["temperature"] = TEMPERATURES
        options = {
            "temperature": temperature,
            "window": settings.window,
            "each_step": settings.each_step,
        }
        return Playing(options, ranges if settings.tune_temperature else {})

    def probe(self, recipe: Recipe) -> dict[str, Any]:
        network = self.network
        if not isinstance(network, SequenceNetwork):
            return {}
        from dpt.predictors.models import new_model

        # Building it checks the backbone.
        model: Any = new_model(network, recipe.task, recipe.data_problem, seed=0)
        return {network.backbone: model.probe()} if network.is_own else {}


class Pretrained(PredictorMethod):
    """It learns a label for each query of a dataset's histories."""

    needs_dataset = True

    def plan(self, recipe: Recipe) -> Plan:
        self._check_labels(recipe)
        precision = recipe.precision
        if precision == "auto" and self.network.width < BFLOAT16_WIDTH:
            precision = "float32"
        return super().plan(recipe)._replace(precision=precision)

    def setup(self, training: Training) -> "Setup":
        from dpt.predictors.pretraining import pretraining_setup

        return pretraining_setup(training.recipe, training.data)

    def probe(self, recipe: Recipe) -> dict[str, Any]:
        outputs = super().probe(recipe)
        if loss := recipe.train.loss:
            from dpt.training.losses import probe_loss

            outputs[loss] = probe_loss(loss, recipe.data_problem.spaces.actions)
        return outputs

    def _check_labels(self, recipe: Recipe) -> None:
        network = self.network
        spaces = recipe.data_problem.spaces
        if network.predicts == "reward" and spaces.horizon != 1:
            raise InputError("model.predicts=reward needs a bandit, as it does not look ahead")
        if recipe.data.labels != "posterior" or network.predicts:
            return
        if spaces.period > 1 and not (network.reads_rewards or network.context == "sequence"):
            raise InputError(
                f"the posterior labels of {recipe.family} need model.reads_rewards"
            )
        if network.window:
            raise InputError(
                "model.window hides part of what posterior labels know; use data.labels=optimal"
            )
