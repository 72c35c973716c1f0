"""A user's own method, as `model.kind=mine:Method` names it."""

import json
import uuid

import numpy as np
import pytest
import torch

import dpt
from baselines.errors import InputError
from dpt.cli import main
from dpt.model.checkpoint import load_model
from dpt.training.monitor import Monitor
from tests.helpers import ROOT, flags, tiny

pytestmark = pytest.mark.usefixtures("without_figures")
EXAMPLE = (ROOT / "examples/method.py").read_text()
RUNS = "dpt.OwnRuns(family, problem, self.agent(network), partial(batch, problem))"
ON_DATASET = {
    "needs_dataset = False": "needs_dataset: bool = True",
    RUNS: "dpt.Dataset(data, partial(batch, problem))",
}
SIMULATED = {RUNS: "lambda rows, rng: (rng.random((rows, 5, 3)), rng.integers(5, size=rows))"}
SHORT_ROUNDS = {RUNS: f"{RUNS[:-1]}, tasks=8, round_steps=2)"}
QUICK = {"eval.agents": "random"}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write the example with some changes. Returns the settings that choose it."""
    monkeypatch.chdir(tmp_path)
    name = f"Mine_{uuid.uuid4().hex}"

    def edited(changes=None):
        source = EXAMPLE
        for old, new in (changes or {}).items():
            assert old in source
            source = source.replace(old, new)
        (tmp_path / f"{name}.py").write_text(source)
        return QUICK | {"model.kind": f"{name}:BestArm"}

    return edited


def bandit(settings):
    return tiny("bernoulli_bandit", settings)


@pytest.mark.slow
def test_the_example_learns_to_explore(write):
    sizes = {"train.steps": 200, "eval.episodes": 50, "eval.tasks": 300, "workers": 1}
    settings = write() | sizes
    agents = dpt.run(dpt.load_recipe("bernoulli_bandit", settings), "out")["agents"]
    learned, random = (agents[n]["regret"]["mean"] for n in (settings["model.kind"], "random"))
    assert learned < 0.6 * random


@pytest.mark.parametrize("changes", [SHORT_ROUNDS, ON_DATASET, SIMULATED])
def test_a_stopped_run_resumes_exactly_unless_its_code_changed(changes, write, monkeypatch):
    dropout = {"nn.ReLU()": "nn.Dropout(0.1)"}
    settings = write(changes | dropout) | {"train.save_every": 2}
    dpt.run(bandit(settings), "whole")
    check = Monitor.check
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            Monitor, "check", lambda s, n: check(s, n) if s.progress["step"] < 5 else 1 / 0
        )
        dpt.run(bandit(settings), "stopped")
    write(changes | {"nn.ReLU()": "nn.Tanh()"})
    with pytest.raises(InputError, match="has changed since"):
        dpt.run(bandit(settings), "stopped")

    write(changes | dropout)
    dpt.run(bandit(settings), "stopped")
    trust = [settings["model.kind"]]
    whole, resumed = (load_model(f"{n}/model", trust=trust) for n in ("whole", "stopped"))
    torch.testing.assert_close(whole.state_dict(), resumed.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_or_result_imports_nothing_unless_it_is_named(write, tmp_path, caplog):
    settings = write()
    kind = settings["model.kind"]
    first = dpt.run(bandit(settings), "out")["agents"][kind]["regret"]
    for naming in (f"--trust={kind}", f"--model.kind={kind}"):
        out = tmp_path / naming[2:7]
        given = [each for each in flags(QUICK) if each.startswith(("--eval", "--workers"))]
        main(["eval", "bernoulli_bandit", "--model=out/model", f"--out={out}", naming, *given])
        assert json.loads((out / "summary.json").read_text())["agents"][kind]["regret"] == first
    assert "model.kind" not in caplog.text

    policy = dpt.Policy("out/model", trust=[kind], seed=0)
    assert policy.source == kind
    policy.observe(policy.act(), 1)
    assert policy.probabilities().sum() == pytest.approx(1)

    write({"import sys": "raise SystemExit('imported')"})
    assert dpt.report(["out"], "report")["agents"][kind]["regret"] == first
    for use in (
        lambda: dpt.evaluate(bandit(QUICK), "refused", "out/model"),
        lambda: dpt.Policy("out/model"),
        lambda: load_model("out/model"),
    ):
        with pytest.raises(InputError, match=f"--trust={kind}"):
            use()

    write({"nn.Linear(3,": "nn.Linear(4,"})
    with pytest.raises(InputError, match="does not match"):
        dpt.evaluate(bandit(settings), "changed", "out/model")


def test_fields_are_typed_settings_that_keep_their_case(write):
    fields = "Sizes: tuple[int, ...] = ()\n    Tag: str = ''\n    table: object = None"
    settings = write({"width: int = 32": f"{fields}\n    width: int = 32"})
    given = {"model.Sizes": ["1", "2"], "model.tag": "Ab", "model.table": {"Key": "0.5"}}
    assert bandit(settings | given).settings("model")["model"] == {
        "kind": settings["model.kind"],
        "Sizes": [1, 2],
        "Tag": "Ab",
        "table": {"Key": 0.5},
        "width": 12,
    }
    with pytest.raises(InputError, match=r"did you mean model\.sizes"):
        bandit(settings | {"model.size": 1})
    with pytest.raises(InputError, match=r"model\.width cannot be wide"):
        bandit(settings | {"model.width": "wide"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"def network(": "def net("}, "has no method network"),
        ({"problem.spaces.is_bandit": "False"}, "does not fit .* without contexts"),
        ({"np.log1p(": "np.nothing("}, r"AttributeError at Mine_\w+\.py, line \d+"),
        ({"lengths = rng": "lengths = 1 / 0 + rng"}, r"ZeroDivisionError at Mine_\w+\.py"),
        ({"return dpt.Setup(": "return ("}, r"must return a dpt\.Setup"),
        ({"nn.functional.cross_entropy": "lambda x, y: x"}, "must return one number"),
        ({RUNS: "dpt.Dataset(data, batch)"}, "set needs_dataset"),
        ({"network = self.network(problem)": "network = nn.Linear(3, 1)"}, "does not match"),
        ({"return categorical(": "return 9 + categorical("}, "chose action"),
    ],
)
def test_a_fault_is_named_before_the_folder_is_taken(changes, message, write, tmp_path):
    with pytest.raises(InputError, match=message):
        dpt.train(bandit(write(changes)), None, "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_it_is_compared_with_ours(write):
    kind = write()["model.kind"]
    overrides = {flag[2:].split("=")[0]: flag.split("=")[1] for flag in flags(QUICK)}
    vary = {"model.kind": ["dpt", kind]}
    agents = dpt.compare("bernoulli_bandit", vary, "out", overrides=overrides)["agents"]
    assert np.isfinite(agents[kind]["regret"]["mean"])


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("contextual_bandit", {}),
        ("gym:FrozenLake-v1", {"task.horizon": 5, "task.black_box": True}),
    ],
)
def test_own_runs_serve_other_forms_of_task(family, settings, write):
    blind = {
        "problem.spaces.is_bandit": "True",
        "partial(batch, problem)": "lambda *_: (np.ones((2, 2, 3)), np.ones(2, int)), tasks=4",
        "partial(Sampler, model)": "Random().build",
        "import dpt": "import dpt\nfrom baselines.blind import Random",
    }
    settings = write(blind) | settings
    assert settings["model.kind"] in dpt.run(tiny(family, settings), "out")["agents"]
