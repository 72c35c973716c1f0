import numpy as np
import pytest

from baselines.tabular.orlc import ORLC
from experiments.reference.certificates import audit
from experiments.reference.checks import Known, sampled
from experiments.reference.sections import SECTIONS


@pytest.mark.slow
@pytest.mark.parametrize("section", SECTIONS)
def test_baselines_agree_with_their_references(section):
    checks = SECTIONS[section](True)
    assert checks
    assert [check for check in checks if check.failed] == []


@pytest.mark.parametrize(
    ("mean", "fails"), [(20, False), (21.4, False), (21.6, True), (10, True)]
)
def test_a_row_with_a_note_fails_when_our_figure_moves_even_to_the_papers(mean, fails):
    # Three combined errors are 3·√(0.4² + 0.3²) = 1.5.
    samples = mean + np.array([-0.4, 0.4])
    assert sampled("", samples, 10, runs=20, known=Known("A", 20, 0.3)).failed == fails


def test_the_audit_catches_certificates_that_are_too_narrow():
    held, _ = audit(ORLC(bonus=1e-5), tasks=50, episodes=100)
    assert held < 0.5
