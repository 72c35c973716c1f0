"""The published tables, against the checkpoints that they describe."""

import pytest

from dpt.model.folder import read_record
from experiments.pretrain import FOLDER
from experiments.regret import headline
from experiments.regret.plan import SUITES


@pytest.mark.parametrize("name", SUITES)
def test_the_published_figures_are_those_of_the_shipped_checkpoints(name):
    published = {n: a["checkpoints"] for n, a in headline.read(name).items() if "network" in a}
    # Explorers are trained by the script, and not shipped.
    assert len(published.pop("explorer", ())) == SUITES[name].explorer_seeds
    assert published == {
        label + suffix: [read_record(FOLDER / each).fingerprint for each in checkpoints]
        for label, checkpoints in SUITES[name].models.items()
        for suffix in ("", "_tuned")[: 1 + (label == "dpt")]
    }
