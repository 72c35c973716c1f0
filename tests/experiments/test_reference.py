import pytest

from baselines.tabular.orlc import ORLC
from experiments.benchmark.loops import YARDSTICKS, play_plainly
from experiments.reference.certificates import audit
from experiments.reference.sections import SECTIONS
from tests.helpers import assert_mean, score, stderr


@pytest.mark.parametrize("section", SECTIONS)
def test_baselines_agree_with_their_references(section):
    checks = SECTIONS[section](True)
    assert checks
    assert [check for check in checks if check.failed] == []


def test_the_audit_catches_certificates_that_are_too_narrow():
    held, _ = audit(ORLC(bonus=1e-5), tasks=50, episodes=100)
    assert held < 0.5


@pytest.mark.parametrize("name", YARDSTICKS)
def test_plain_loops_follow_the_rule_they_are_timed_against(name):
    family, baseline, loop = YARDSTICKS[name]
    episodes = 30 if family.problem().spaces.is_bandit else 8
    batched = score(family, baseline, 4000, episodes).returns
    assert_mean(play_plainly(family, loop, 200, episodes), batched.mean(), stderr(batched))
