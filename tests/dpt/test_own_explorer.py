"""The explorer with the user's own bonus or network."""

import uuid

import numpy as np
import pytest
from transformers import AutoModel

import dpt
from baselines import planning
from baselines.errors import InputError
from baselines.protocol import Situation
from data_gen.io.own_modules import visiting
from data_gen.rollout import rollout
from dpt.model.checkpoint import load_model
from dpt.planning.agent import ExplorerAgent
from dpt.planning.posterior import posterior
from tests.helpers import ROOT, setup_of, tiny

pytestmark = pytest.mark.usefixtures("without_figures")
EXAMPLE = (ROOT / "examples/explorer_parts.py").read_text()
BRIEF = {"explorer.minutes": 0.002, "eval.agents": []}
EXPLORER = BRIEF | {"model.kind": "explorer"}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write the example, with more code after it. Returns the module's name."""
    monkeypatch.chdir(tmp_path)
    name = f"Mine_{uuid.uuid4().hex}"

    def extended(more=""):
        (tmp_path / f"{name}.py").write_text(f"{EXAMPLE}\n{more}")
        return name

    return extended


def test_the_plan_is_optimal_for_the_believed_rewards_plus_the_own_bonus(write):
    name = write("def mbie(counts, **others):\n    return 1 / np.sqrt(counts + 1)")
    own = {"model.bonus": f"{name}:mbie", "model.bonus_weight": 0.3, "task.horizon": 4}
    recipe = tiny("river", EXPLORER | own)
    rng = np.random.default_rng(0)
    with visiting(recipe.folders):
        agent = ExplorerAgent(setup_of(recipe).kept, recipe.eval_problem, 5, rng)
        rollout(recipe.task.sample(5, rng), agent, recipe.eval_problem, rng, [])
        agent.read_at[:] = 0
        start = Situation(np.zeros(5, int), 0, np.ones(5, bool))
        reported = agent.report_beliefs(start)["bonus"]

    bonus = 0.3 / np.sqrt(agent.tally.counts + 1)
    assert reported == pytest.approx(bonus * agent.unit)
    believed = posterior(agent.beliefs, agent.tally, origin=0, unit=1)
    exact = planning.finite_horizon(planning.MDPs(believed.moves, believed.reward + bonus), 4)
    # The planner leaves out the least likely successors.
    assert agent._action_values(agent.plans, start, 0) == pytest.approx(
        exact[:, 0, 0], abs=0.01
    )


def test_own_parts_are_stored_and_run_only_if_they_are_named(write):
    name = write()
    parts = {"explorer.bonus": f"{name}:ucb", "explorer.network": f"{name}:DeepSet"}
    trust = list(parts.values())
    recipe = tiny("bernoulli_bandit", BRIEF | parts | {"explorer.bonus_weight": 0.5})
    dpt.train(recipe, None, "model")
    first = dpt.evaluate(recipe, "eval", "model")["agents"]["explorer"]
    assert load_model("model", trust=trust).config.bonus == 0.5
    trusting = tiny("bernoulli_bandit", {"eval.agents": [], "trust": trust})
    assert dpt.evaluate(trusting, "again", "model")["agents"]["explorer"] == first
    assert dpt.Policy("model", trust=trust).probabilities().sum() == pytest.approx(1)

    write("def ucb(counts):\n    return counts")
    with pytest.raises(InputError, match="has changed since"):
        dpt.train(recipe, None, "model")

    write("raise SystemExit('imported')")
    assert name in dpt.report(["eval"], "report")["agents"]["explorer"]["network"]
    for load in (
        lambda: load_model("model", trust=trust[:1]),
        lambda: load_model("model", trust=trust[1:]),
        lambda: AutoModel.from_pretrained("model"),
    ):
        with pytest.raises(InputError, match="--trust="):
            load()


NET = "class Net(DeepSet):\n    def forward(self, x):\n        return "


@pytest.mark.parametrize(
    ("key", "code", "message"),
    [
        ("bonus", "def Net(count): return 1", "did you mean counts"),
        ("bonus", "def Net(counts): return 1 / counts", "infinity, for a pair with counts = 0"),
        ("bonus", "def Net(counts): return counts[0, 0]", r"shape \(tasks, states, actions\)"),
        ("bonus", "def Net(counts): return counts.size()", r"TypeError at Mine_\w+\.py, line"),
        ("network", NET + "x[:, 0]", "must keep the shape"),
        ("network", NET + "x - x.mean(dim=0)", "mixes the tasks"),
    ],
)
def test_a_faulty_part_is_refused_before_training(key, code, message, write, tmp_path):
    recipe = tiny("river", EXPLORER | {f"model.{key}": f"{write(code)}:Net"})
    with pytest.raises(InputError, match=message):
        dpt.train(recipe, None, "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("family", "settings"),
    [("mixed_mdp", {"explorer.general": True}), ("bernoulli_bandit", {"task.batches": 4})],
)
def test_other_explorers_refuse_a_bonus_that_they_would_not_use(family, settings):
    with pytest.raises(InputError, match="bonus"):
        dpt.load_recipe(family, settings | {"explorer.bonus": "mine:ucb"})
