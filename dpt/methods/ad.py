"""Algorithm Distillation (Laskin et al. 2022)."""

from data_gen.demonstrations import DEMONSTRATORS
from dpt.config.reading import Settings, nest
from dpt.predictors.method import Pretrained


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
        # The order of a history shows how far its collector has learned.
        reads_order = {"encoding": "transitions", "positions": True}
        reads_all = {"distinct": False, "each_step": False}
        changes: Settings = {"model": {"predicts": "collector"} | reads_order | reads_all}
        if learners := _learners(usual["data"]["collectors"]):
            changes["data.collectors"] = learners
        return nest(changes)


def _learners(collectors: Settings | list[str]) -> Settings:
    """Leave out the collectors that never learn, since it would imitate them too."""
    weights = collectors if isinstance(collectors, dict) else dict.fromkeys(collectors, 1)
    fixed = {"random", *DEMONSTRATORS}
    return {label: weight for label, weight in weights.items() if label not in fixed}
