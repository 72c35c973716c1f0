"""Every kind of label, by the name that recipes use."""

from typing import Literal

from data_gen.io.own_code import ImportPath
from data_gen.labels.base import Labels
from data_gen.labels.learner import LEARNER
from data_gen.labels.optimal import OPTIMAL
from data_gen.labels.own import own_labels
from data_gen.labels.posteriors import POSTERIOR

LABELS = {"optimal": OPTIMAL, "posterior": POSTERIOR, "learner": LEARNER}
LabelsName = Literal["optimal", "posterior", "learner"] | ImportPath


def labels_named(name: str) -> Labels:
    """Nothing of the user's is imported until their labels are checked or used."""
    return LABELS.get(name) or own_labels(name)
