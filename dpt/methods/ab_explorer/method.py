"""The A/B explorer's place among the methods."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import safetensors.numpy

from baselines.batched.rules import Rule
from baselines.errors import InputError
from dpt.config.reading import Settings
from dpt.methods.ab_explorer.network import Splitter
from dpt.methods.ab_explorer.settings import MINUTES, ArmNetwork, schedule
from dpt.methods.protocol import BatchMethod, Method, Plan, Training
from dpt.model.folder import WEIGHTS, CheckpointRecord
from dpt.planning.settings import CUSTOM, ExplorerSettings

if TYPE_CHECKING:
    from dpt.config.recipe import Recipe
    from dpt.training.trainer import Setup

# Its section of a recipe, its row in a table and its folder in a run.
NAME = "explorer"


class ABExplorer(BatchMethod):
    """From an A/B test's totals, it chooses each arm's share of the next batch of traffic.

    It learns by gradients through simulated tests.
    """

    network: ArmNetwork

    kind = "ab_explorer"
    name = "A/B explorer"
    colour = "#117733"
    network_type = ArmNetwork
    model_classes = ("dpt.methods.ab_explorer.model:ABExplorerModel",)
    section = NAME
    section_type = ExplorerSettings
    schedule_section = NAME

    @property
    def row(self) -> str:
        return NAME

    @classmethod
    def defaults(cls, usual: Settings) -> Settings:
        return {NAME: {"minutes": MINUTES}}

    @classmethod
    def read(cls, given: Settings, usual: Settings, section: Any) -> Method:
        if section.general:
            raise InputError(
                "a generalist cannot be trained in batches; leave out explorer.general"
            )
        for key in (key for key, usual in CUSTOM.items() if getattr(section, key) != usual):
            raise InputError(f"the A/B explorer has no {key} to set; leave out explorer.{key}")
        return cls.restore({"width": section.width, "layers": section.layers} | given)

    def plan(self, recipe: "Recipe") -> Plan:
        from dpt.evaluation.batched import Experience

        batches = Experience(recipe).validation.batches.mean()
        chosen = recipe.overriding(schedule(recipe.sections[NAME].minutes, round(batches)))
        section = asdict(chosen) | {"episodes": recipe.eval.episodes}
        return Plan(chosen, recipe.settings("model") | {NAME: section}, on_one_core=True)

    def setup(self, training: Training) -> "Setup":
        from dpt.methods.ab_explorer.training import setup

        return setup(self.network, training)

    def rule(self, record: CheckpointRecord) -> Rule:
        weights = safetensors.numpy.load_file(record.folder / WEIGHTS)
        return Splitter(weights, record.recipe["task"]["aim"])
