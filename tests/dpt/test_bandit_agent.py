"""A bandit's network without torch, against the same network in it."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from baselines.compiling import interpreted
from baselines.priors.best_arm import best_arm_probabilities
from data_gen.history import History
from data_gen.rollout import rollout
from dpt.networks import arrays
from dpt.predictors.bandit_agent import BanditAgent
from dpt.predictors.players import player
from dpt.predictors.transformer_agent import ModelAgent
from tests.helpers import ROOT, random_model, tiny

NETWORKS = {
    "tally": ("bernoulli_bandit", {}),
    "tally without context layers": ("bernoulli_bandit", {"model.context_layers": 0}),
    "tally with named arms": ("linear_bandit", {"model.encoding": "tally"}),
    "tally with a budget": ("bernoulli_bandit", {"model.budget": True}),
    "transitions": ("gaussian_bandit", {"task.offset": 2}),
    "transitions with a budget": ("gaussian_bandit", {"model.budget": True}),
    "transitions that read rewards": ("gaussian_bandit", {"model.reads_rewards": True}),
    "predicted rewards": ("gaussian_bandit", {"model.predicts": "reward"}),
}


@pytest.mark.parametrize("is_plain", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", NETWORKS)
def test_it_has_the_policy_of_the_network_in_torch(name, is_plain):
    recipe, rng = tiny(*NETWORKS[name]), np.random.default_rng(0)
    model, problem = random_model(recipe), recipe.task.problem(12)
    agent, recalling = (player(model, 0.7, only_acts=True)(problem, 2, rng) for _ in range(2))
    assert isinstance(agent, BanditAgent)
    usual, history = (
        ModelAgent(model, problem, 2, rng, 0.7),
        History.blank(2, problem.spaces, 12),
    )
    seen = []

    def compare(time, transition):
        seen.append(situation := transition.situation)
        expected = usual.action_probabilities(situation)
        assert agent.action_probabilities(situation) == pytest.approx(expected, abs=1e-4)
        usual.observe(transition)

    with interpreted(is_plain):
        rollout(recipe.task.sample(2, rng), agent, problem, rng, [compare, history.record])
        recalling.recall(history)
        expected = usual.action_probabilities(seen[0])
        assert recalling.action_probabilities(seen[0]) == pytest.approx(expected, abs=1e-4)


def test_gelu_is_the_exact_one():
    inputs = np.append(np.linspace(-12, 12, 999), [-1e30, 1e30]).astype(np.float32)[None]
    exact = torch.nn.functional.gelu(torch.from_numpy(inputs).double()).numpy()
    with interpreted():
        assert arrays.gelu(inputs) == pytest.approx(exact, abs=1e-6, rel=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "beta"),
    [
        ([1, 1e9, 3], [1e9, 1, 4], True),
        ([0.5, -40, 40], [2e4, 1e-6, 1e-9], False),
    ],
)
def test_the_posterior_is_the_same_without_compiling(first, second, beta):
    given = np.array([first], float), np.array([second], float), beta
    with interpreted():
        plain = best_arm_probabilities(*given)
    assert plain == pytest.approx(best_arm_probabilities(*given), abs=1e-12)


@pytest.mark.slow
def test_advice_on_a_short_log_imports_neither_torch_nor_numba(tmp_path):
    (log := tmp_path / "log.csv").write_text("action,reward\n0,1\n1,0\n2,1\n3,0\n4,1\n")
    script = f"""
import sys
from dpt.cli import main
for name in ("bernoulli_bandit", "gaussian_bandit"):
    main(["act", {str(log)!r}, "--model", "experiments/checkpoints/" + name])
assert not {{"torch", "numba"}} & sys.modules.keys()
"""
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert shown.count("Advice from") == 2
