"""DREAM's place among the methods."""

from functools import partial
from typing import TYPE_CHECKING, Any

from baselines.protocol import AgentFactory
from dpt.config.reading import Settings
from dpt.methods.dream.settings import DreamNetwork, DreamSettings
from dpt.methods.protocol import Method, Training

if TYPE_CHECKING:
    from dpt.training.trainer import Setup


class DREAM(Method):
    """One policy explores for an episode, and another exploits what it found.

    The first is rewarded for what it reveals of the task's code z, from which a bottleneck has
    removed whatever the second does not need (Liu et al. 2021).
    """

    kind = "dream"
    name = "DREAM"
    colour = "#882255"
    network_type = DreamNetwork
    model_classes = ("dpt.methods.dream.network:Dream",)
    section = "dream"
    section_type = DreamSettings
    reads_histories = False
    is_baseline = True

    @classmethod
    def defaults(cls, usual: Settings) -> Settings:
        """A family's own recipe is for a transformer, and not for Q-learning."""
        schedule = {"steps": 5000, "batch_size": 64, "muon_rate": 0.01, "adam_rate": 0.002}
        return {"model": {"width": 64}, "train": schedule}

    def setup(self, training: Training) -> "Setup":
        from dpt.methods.dream.training import setup

        settings = training.recipe.sections["dream"]
        rows = training.schedule.batch_size
        return setup(training.family, self.network.width, settings, rows, training.seed)

    def agent(self, model: Any, **options: Any) -> AgentFactory:
        from dpt.methods.dream.agent import DreamAgent

        return partial(DreamAgent, model)
