"""`dpt act`, `dpt replay` and `Policy`."""

import json
import re
from functools import partial

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import beta

from baselines.bandit.thompson import Thompson
from baselines.errors import InputError
from data_gen.history import History
from data_gen.rollout import rollout
from data_gen.tasks.bandits import bandits
from dpt import Policy, commands
from dpt.cli import main
from dpt.commands import load_recipe
from dpt.config.families import make_family
from dpt.evaluation.scoring import Scorer
from dpt.model.checkpoint import load_model
from dpt.model.folder import read_record
from dpt.predictors.transformer_agent import ModelAgent
from experiments.pretrain import FOLDER
from tests.helpers import FINETUNED, TABULAR, assert_mean, stderr

BANDIT = FOLDER / "bernoulli_bandit"
MOVES = "state,action,reward,next_state\n"


@pytest.fixture
def log(tmp_path):
    def write(text, *columns):
        rows = "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
        (tmp_path / "log.csv").write_text(text + rows)
        return tmp_path / "log.csv"

    return write


def test_named_arms_get_the_exact_posterior_and_the_model_is_near_it(log, capsys):
    path = log("arm,reward\n<b>x</b>,1\n<b>x</b>,1\n[red]y,0\n[red]y,1\n")
    advice = commands.act(BANDIT, path)
    first, _ = quad(lambda x: beta.pdf(x, 3, 1) * beta.cdf(x, 2, 2), 0, 1)
    assert advice.actions == ["<b>x</b>", "[red]y"]
    assert advice.probabilities["thompson"] == pytest.approx([first, 1 - first], abs=0.002)

    names = "--actions=<b>x</b>,[red]y,c,d,e"
    main(["act", "--model", str(BANDIT), str(path), names, "--json"])
    printed = json.loads(capsys.readouterr().out)
    model, exact = printed["columns"]["dpt"], printed["columns"]["thompson"]
    assert (printed["source"], printed["probabilities"]) == ("dpt", model)
    assert model == pytest.approx(exact, abs=0.01)
    main(["act", "--model", str(BANDIT), str(path)])
    assert "[red]y" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["bernoulli_bandit", "gaussian_bandit", "random_mdp"])
def test_a_header_alone_gives_the_prior(name, log):
    for probabilities in commands.act(FOLDER / name, log(MOVES)).probabilities.values():
        assert probabilities == pytest.approx([0.2] * 5, abs=0.03)


@pytest.mark.parametrize(
    "name", ["gaussian_bandit", "river", TABULAR, FINETUNED / "each_step/model"]
)
def test_a_log_and_a_loop_give_what_the_model_does_in_evaluation(name, log):
    task = read_record(FOLDER / name).recipe["task"]
    family, rng = make_family(task["family"], task), np.random.default_rng(0)
    problem, short = family.problem(), family.problem(3)
    agent, tasks = ModelAgent(load_model(FOLDER / name), problem, 1, rng), family.sample(1, rng)
    history, seen = History.blank(1, problem.spaces, short.steps), []
    recorders = [
        history.record,
        lambda _, t: seen.append(agent.action_probabilities(t.situation)),
    ]
    rollout(tasks, agent, short, rng, recorders)

    policy, columns = Policy(FOLDER / name), [column[0] for column in history]
    for expected, state, action, reward, arrival in zip(seen, *columns, strict=True):
        assert policy.probabilities(state) == pytest.approx(expected[0], abs=1e-4)
        policy.observe(action, reward, state, arrival)
    actions = list(map(str, range(problem.spaces.actions)))
    advice = commands.act(FOLDER / name, log(MOVES, *columns), actions=actions)
    assert advice.probabilities["dpt"] == pytest.approx(policy.probabilities(0), abs=1e-4)


@pytest.mark.slow
def test_terminated_episodes_are_filled_as_in_training(log):
    rows = [(0, 1, 0, 4, False), (4, 2, 0, 5, True), (0, 2, 0, 1, False), (1, 1, 0, 5, True)]
    path = log(MOVES.replace("\n", ",terminated\n"), *zip(*rows, strict=True))
    policy = Policy(FOLDER / "frozen_lake", seed=0)
    for state, action, reward, arrival, terminated in rows:
        policy.observe(action, reward, state, arrival, terminated)
    found = commands.act(FOLDER / "frozen_lake", path, state=4).probabilities["dpt"]
    assert found == pytest.approx(policy.probabilities(4), abs=0.03)
    # Only "left" cannot slip into the hole at 5.
    assert found[0] > 0.5


@pytest.mark.parametrize(
    ("name", "text", "options", "cause"),
    [
        ("bernoulli_bandit", "arm,reward\n0,1\n1,0.5", {}, "row 3: .*pays only 0 or 1"),
        ("gaussian_bandit", "arm,reward\n0,55\n1,0", {}, "row 2: .*pays only between"),
        ("river", MOVES, {"actions": list("abc")}, "needs 2 actions, not 3.*--actions"),
        ("bernoulli_bandit", "arm,reward\na,1", {}, "needs at least 2"),
        ("bernoulli_bandit", "arm,reward\nc,1", {"actions": ["a", "b"]}, "row 2: .*not one of"),
        ("bernoulli_bandit", "task,arm,reward\na,0,1\nb,0,1", {}, "row 3: .*second task"),
        ("bernoulli_bandit", MOVES + "3,0,1,0\n0,1,1,0", {}, "row 2: .*has no states"),
        ("linear_bandit", "arm,reward\nup,1", {}, "row 2: .*name them in order"),
        ("river", "arm,reward\n0,1", {}, "no column named state"),
        ("river", MOVES + "5,0,0,6", {}, "row 2: next_state '6' is impossible"),
        ("river", MOVES, {"state": 6}, "--state cannot be 6"),
        ("frozen_lake", MOVES, {}, "no column named terminated"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_impossible_logs_are_refused(name, text, options, cause, log):
    with pytest.raises(InputError, match=cause):
        commands.act(FOLDER / name, log(text), **options)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("river", MOVES + "0,0,0,5", "outside the prior.*action 0 in state 0"),
        ("river", MOVES + "2,0,1,3", "outside the prior.*action 0 in state 2"),
        ("river", MOVES + "2,0,0,3\n2,1,0,3", "outside the prior"),
        ("river", MOVES + "2,0,0,3\n" * 200, "outside the prior"),
        ("deep_sea", MOVES + "0,0,0,9", "outside the prior"),
        ("dark_room", MOVES + "0,0,0,55", "none of its rooms"),
        ("dark_room", MOVES + "0,0,1,10\n10,0,1,20", "none of its rooms"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_logs_that_the_prior_rules_out_go_to_the_generalist(name, text, cause, log):
    advice = commands.act(FOLDER / name, log(text))
    assert list(advice.probabilities) == ["generalist"]
    assert advice.probabilities["generalist"].sum() == pytest.approx(1)
    assert re.search(cause, advice.notes[2])


def test_a_policy_refuses_impossible_steps_and_is_unchanged_by_them():
    policy = Policy(BANDIT, actions=3)
    for step, cause in [
        ((3, 1), "action cannot be 3"),
        ((0, 2), "pays only 0 or 1"),
        ((0, np.nan), "cannot be nan"),
        ((0, "yes"), "must be one number"),
    ]:
        with pytest.raises(InputError, match=cause):
            policy.observe(*step)
    assert policy.probabilities() == pytest.approx([1 / 3] * 3)
    with pytest.raises(InputError, match="needs the state"):
        Policy(FOLDER / "river").act()


def replayed(path, out, model=None):
    settings = {"task.arms": 3, "eval.episodes": 20, "eval.agents": "thompson", "workers": 1}
    return commands.replay(load_recipe("bernoulli_bandit", settings), path, out, model)


@pytest.mark.slow
@pytest.mark.parametrize("by_task", [False, True])
def test_replay_agrees_with_simulation(by_task, log, tmp_path):
    rng, runs, rows = np.random.default_rng(0), 600, 160
    means = rng.random((runs, 3)) if by_task else np.tile([0.2, 0.5, 0.8], (runs, 1))
    task, arm = np.tile(np.arange(runs), rows), rng.integers(3, size=runs * rows)
    path = log("task,arm,reward\n", task * by_task, arm, rng.binomial(1, means[task, arm]))
    found = replayed(path, tmp_path / "out", BANDIT)["agents"]

    problem = load_recipe("bernoulli_bandit", {"task.arms": 3}).task.problem(20)
    agents = {"thompson": Thompson().build, "dpt": partial(ModelAgent, load_model(BANDIT))}
    for name, build in agents.items():
        tasks = bandits(means.repeat(4, axis=0), "bernoulli")
        scorer = Scorer(tasks, problem, ())
        rollout(tasks, build(problem, len(tasks), rng), problem, rng, [scorer.record])
        estimate = found[name]["return"]
        assert_mean(scorer.returns, estimate["mean"], estimate["stderr"])
        assert estimate["stderr"] == pytest.approx(2 * stderr(scorer.returns), rel=0.15)


@pytest.mark.parametrize(
    ("arms", "cause"),
    [
        ([0, 0, 1, 2] * 250, "uniformly at random"),
        (sorted([0, 1, 2] * 300), "was it sorted"),
        ([0, 1, 2] * 50, "too few for two runs.*lower eval.episodes to 4$"),
        ([0, 1] * 500, "has 2 arms, and the recipe has 3"),
    ],
)
def test_replay_refuses_a_log_that_would_bias_it(arms, cause, log, tmp_path):
    with pytest.raises(InputError, match=cause):
        replayed(log("arm,reward\n", arms, [1] * len(arms)), tmp_path / "out")
