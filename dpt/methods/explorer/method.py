"""The explorer's place among the methods."""

from functools import partial
from typing import TYPE_CHECKING, Any

from baselines.protocol import AgentFactory
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.methods.explorer.schedule import schedule
from dpt.methods.protocol import Method, Training
from dpt.methods.registry import method_class
from dpt.planning.method import PlanningMethod
from dpt.planning.settings import BUILT_IN, ExplorerNetwork, Schedule

if TYPE_CHECKING:
    from dpt.training.trainer import Setup


class ExplorerMethod(PlanningMethod):
    """From the history of one task, it predicts the task and its own error, for a planner.

    It learns from its own runs in one family.
    """

    network: ExplorerNetwork

    kind = "explorer"
    name = "Explorer"
    colour = "#117733"
    network_type = ExplorerNetwork
    model_classes = ("dpt.methods.explorer.network:Explorer",)

    @classmethod
    def read(cls, given: Settings, usual: Settings, section: Any) -> Method:
        if section.general:
            return method_class("generalist").read(given, usual, section)
        return super().read(given, usual, section)

    def schedule(self, recipe: Recipe, minutes: float) -> Schedule:
        validation = recipe.eval.tuning_tasks, recipe.eval_seed
        return schedule(minutes, self.network, recipe.task, recipe.eval_problem, *validation)

    def chosen(self, recipe: Settings) -> tuple[str, ...]:
        is_tuned = recipe[self.schedule_section].get("tunes_bonus", True)
        return ("bonus", "identities") if is_tuned else ("identities",)

    def probe(self, recipe: Recipe) -> dict[str, Any]:
        settings = self.network
        spaces = recipe.eval_problem.spaces
        outputs: dict[str, Any] = {}
        if settings.bonus != BUILT_IN:
            from dpt.planning.own_bonus import OwnBonus

            outputs[settings.bonus] = OwnBonus(settings.bonus).probe(spaces)
        if settings.network != BUILT_IN:
            from dpt.methods.explorer.own_layers import probe_layers

            outputs[settings.network] = probe_layers(settings, spaces)
        return outputs

    def setup(self, training: Training) -> "Setup":
        from dpt.methods.explorer.training import setup

        return setup(self.network, training)

    def agent(self, model: Any, **options: Any) -> AgentFactory:
        from dpt.planning.agent import ExplorerAgent

        return partial(ExplorerAgent, model)
