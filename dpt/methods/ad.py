"""Algorithm Distillation (Laskin et al. 2022)."""

from baselines.errors import InputError
from data_gen.demonstrations import DEMONSTRATORS
from dpt.config.reading import Settings, nest
from dpt.config.recipe import Recipe
from dpt.methods.protocol import Plan
from dpt.predictors.method import Pretrained

# The collectors whose actions do not depend on what they have seen.
NEVER_LEARN = {"random", "dirichlet_mixture", *DEMONSTRATORS}


class AlgorithmDistillation(Pretrained):
    """It learns to predict what a learning algorithm does next, from that algorithm's history.

    The loss is −log P(aₜ | sₜ, history before t), where aₜ is the collector's own action. It
    needs no oracle, and at best it explores as well as its collectors do.
    """

    kind = "ad"
    name = "Algorithm Distillation"
    colour = "#AA4499"

    @classmethod
    def defaults(cls, usual: Settings) -> Settings:
        """It has the network and the schedule of the family's DPT, and so costs as much."""
        # The order of transitions shows how far their collector has learned. A network that
        # drops repeats has no order to read.
        has_order = not usual.get("model", {}).get("distinct")
        changes: Settings = {"model.predicts": "collector", "model.positions": has_order}
        changes["data.collectors"] = _learners(usual)
        if usual["data"].get("labels") == "posterior":
            # It reads no labels, and these are slow to compute.
            changes["data.labels"] = "optimal"
        return nest(changes)

    def plan(self, recipe: Recipe) -> Plan:
        if self.network.predicts != "collector":
            raise InputError(
                f"{self.name} predicts its collectors' actions; leave out model.predicts"
            )
        return super().plan(recipe)


def _learners(usual: Settings) -> Settings:
    """Return the recipe's collectors that learn, since it would imitate the others too.

    If none does, its first baseline that learns collects, or else a DQN, which fits any task.
    """
    weights = usual["data"]["collectors"]
    learners = {label: weights[label] for label in weights if label not in NEVER_LEARN}
    baselines = [label for label in usual["eval"]["agents"] if label not in NEVER_LEARN]
    return learners or {baselines[0] if baselines else "dqn": 1}
