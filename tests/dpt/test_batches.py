"""Tests in batches: their simulation, their tables, a whole run, and advice on totals."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import t as student

import dpt
from baselines.batched.beliefs import BROAD, Prior, Totals, generic_belief
from baselines.batched.rules import Agent, Even, SharpenedThompson
from baselines.errors import InputError
from data_gen.batch_rollout import Tape, play_batches
from data_gen.tasks.ab_tests import Group
from dpt.cli import main
from dpt.evaluation.batched import Experience
from dpt.methods.ab_explorer.network import initial_weights, shares_of
from dpt.methods.ab_explorer.settings import schedule
from dpt.model.batched import BatchModel
from dpt.model.finding import find_record
from tests.helpers import ROOT, assert_mean, block, stderr

RNG = np.random.default_rng
RUNS = 4000
EVEN, GREEDY = (Agent(generic_belief, r.shares) for r in (Even(), SharpenedThompson(scale=0.1)))
QUICK = {"workers": 1, "eval.tasks": 40, "eval.tuning_tasks": 12, "explorer.minutes": 0.003}


def group(means, variances=None, trials=1000):
    means = np.repeat(np.array(means)[:, None], RUNS, axis=1)
    return Group(means, variances and variances + 0 * means, trials + 0 * means)


@pytest.mark.parametrize(
    ("variance", "replays", "expected"),
    [(None, False, 0.21 * 600), (None, True, 0.21 * 600 * 400 / 999), (4.0, False, 4 * 600)],
)
def test_totals_have_their_distribution_however_the_tape_is_read(variance, replays, expected):
    tape = Tape(group([0.3], variance), np.full(RUNS, 900.0), replays, RNG(0))
    seen = Totals(*np.zeros((2, 1, RUNS)))
    for count in (7, 100, 101, 590, 600):
        seen = Totals(count + 0 * seen.trials, tape.read(seen, count + 0 * seen.trials))
    assert_mean(seen.sums[0], 180)
    assert_mean((seen.sums[0] - 180) ** 2, expected)


@pytest.mark.parametrize(("pulls", "batch"), [(10, 3), (1e7, 1e6), (1001, 100.1)])
def test_an_even_split_loses_the_mean_gap_on_every_pull(pulls, batch):
    sizes = np.full(RUNS, float(pulls)), np.full(RUNS, batch)
    played = play_batches(group([0.1, 0.2, 0.6]), EVEN, *sizes, False, RNG(0))
    assert_mean(played.curve[-1], 0.3 * pulls)
    assert played.curve[-1] + played.returns == pytest.approx(0.6 * pulls)


def test_replay_finds_no_gain_among_equal_arms_where_observed_rates_would():
    observed = RNG(0).binomial(300, 0.05, (3, RUNS)) / 300
    tests, sizes = (
        Group(observed, None, 300 + 0 * observed),
        np.full((2, RUNS), [[300.0], [50]]),
    )
    assert_mean(play_batches(tests, GREEDY, *sizes, True, RNG(1)).gain, 0)
    as_truth = play_batches(tests, GREEDY, *sizes, False, RNG(1)).returns
    assert (as_truth - 300 * observed.mean(axis=0)).mean() > 0.5


def history(tests=30):
    rng, rows = RNG(0), []
    for test in range(tests):
        rates = Prior(True, -3, 0.3, 0.4, 0.3).sample(2 + test % 2, 1, rng)[:, 0]
        rows += [(f"t{test}", 2000 - test, 500 + test, rng.binomial(500, p)) for p in rates]
    return pd.DataFrame(rows, columns=["task", "date", "trials", "successes"])


def past(table, **settings):
    return dpt.load_recipe("past_experiments", {"task.file": table} | settings)


@pytest.mark.parametrize("form", [None, "%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y", "%b %d, %Y"])
def test_the_latest_tests_are_held_out_and_never_reach_the_prior(form):
    table = history()
    if form:
        table["date"] = pd.to_datetime(table.date * 5, unit="D").dt.strftime(form)
    first = Experience(past(table))
    assert first.test.tests.smallest.tolist() == [505, 504, 503, 502, 501, 500]
    table.loc[table.trials < 506, "successes"] = 0
    assert Experience(past(table[::-1])).prior == first.prior


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        ({"date": ["01/02/2024", "02/01/2024", "03/01/2024"] * 25}, {}, "day or the month"),
        ({"successes": "$3"}, {}, "an amount of money"),
        ({"arm": "same"}, {"task.batches": 2}, "already has a row"),
        ({}, {"task.batch": 5, "task.batches": 5}, "not both"),
        ({}, {"task.batch": 1, "eval.episodes": 10**6}, "1,000,000 batches"),
        ({}, {"eval.agents": "psrl"}, "not an agent for batches"),
        ({}, {"eval.temperature": 0.5}, "eval.temperature does not apply"),
        ({}, {"eval.epsilons": 0.1}, "eval.epsilons does not apply"),
        ({}, {"explorer.general": True}, "leave out explorer.general"),
        ({}, {"model.kind": "rl2"}, "one pull at a time"),
    ],
)
def test_unclear_tables_and_settings_are_refused(change, settings, cause):
    with pytest.raises(InputError, match=cause):
        past(history().assign(**change), **settings)


def test_only_plain_bandits_and_three_commands_take_batches(tmp_path):
    for family in ("river", "linear_bandit", "drifting_bandit"):
        with pytest.raises(InputError, match="batches need a bandit"):
            dpt.load_recipe(family, {"task.batch": 10})
    with pytest.raises(InputError, match=r"give the task a task\.batch"):
        dpt.run(dpt.load_recipe("bernoulli_bandit", {"model.kind": "ab_explorer"}), tmp_path)
    with pytest.raises(InputError, match="one pull at a time"):
        dpt.generate(past(history()), tmp_path)
    with pytest.raises(InputError, match="replay takes one pull at a time"):
        dpt.replay(dpt.load_recipe("bernoulli_bandit", {"task.batch": 10}), "log", tmp_path)


@pytest.mark.usefixtures("without_figures")
def test_a_stored_recipe_in_batches_takes_another_seed_and_merges_with_intervals(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    history().to_csv(file := tmp_path / "tests.csv", index=False)
    parts = [dpt.evaluate(past(str(file), **QUICK, **{"eval.agents": "even"}), first)]
    parts += [dpt.evaluate(dpt.load_recipe(first / "recipe.yaml", {"seed": 1}), second)]
    merged = dpt.report([first, second], tmp_path / "both")
    regrets = [part["agents"]["even"]["regret"]["mean"] for part in parts]
    assert merged["agents"]["even"]["regret"]["mean"] == pytest.approx(np.mean(regrets))
    assert "Regret, 95%" in repr(merged)


@pytest.mark.slow
def test_a_run_reports_both_scores_and_its_explorer_answers_totals(tmp_path):
    table, agents = history(), {"eval.agents": "even,ucb_fitted", "task.batches": 3}
    summary = dpt.run(past(table, **QUICK, **agents), tmp_path)
    later = table[table.trials < 506].groupby("task").successes
    even = summary["agents"]["even"]
    lost = (later.max() * later.size() - later.sum()).mean()
    assert even["regret"]["mean"] == pytest.approx(lost, rel=0.01)
    assert even["gain"] == {"mean": 0, "stderr": 0}
    assert even["gain_minus_dpt"]["mean"] == -summary["agents"]["explorer"]["gain"]["mean"] < 0
    assert "tuned_for_gain" in summary["agents"]["ucb_fitted"]["runs"][0]
    rebuilt = dpt.report([tmp_path], tmp_path / "again")
    assert json.dumps(rebuilt["agents"]) == json.dumps(summary["agents"])

    today = pd.DataFrame({"arm": ["a", "b"], "trials": 1000, "successes": [500, 800]})
    advice = dpt.act(tmp_path / "explorer", today, traffic=3000)
    assert advice.probabilities["explorer"] == pytest.approx([0, 1], abs=1e-3)
    assert "unlike those that the model learned from" in advice.notes[-1]


@pytest.mark.parametrize("family", ["bernoulli_bandit", "gaussian_bandit"])
@pytest.mark.parametrize(("name", "aim"), [("ab_test", "reward"), ("ab_test_best", "best")])
def test_the_shipped_weights_beat_untrained_ones(family, name, aim):
    """Untrained weights play nearly as Thompson sampling does, and so beat an even split."""
    settings = {"task.batches": 4, "task.aim": aim, "eval.episodes": 300, "eval.tasks": 10_000}
    recipe = dpt.load_recipe(family, settings)
    trained = BatchModel.load(find_record(name, in_batches=True))
    trained = trained.for_outcomes(recipe.task.problem().binary_rewards)
    rule = trained.rule._replace(weights=initial_weights(32, 2, RNG(0)))
    tests = Experience(recipe).test
    lead = tests.costs(trained._replace(rule=rule).agent) - tests.costs(trained.agent)
    assert lead.mean() > 3 * stderr(lead)


@pytest.mark.parametrize(("minutes", "batches", "steps"), [(7, 8, 10_000), (2, 10, 2381)])
def test_seven_minutes_buy_100_000_batches(minutes, batches, steps):
    assert schedule(minutes, batches).steps == steps


class Fixed:
    """Gives the same shares in every batch, and spoils what it was shown."""

    def __init__(self, first=0.5, second=0.5):
        self.column = np.array([[first], [second]])

    def shares(self, batch):
        batch.totals.trials[:] = 0
        return self.column + 0 * batch.size


def with_own_rule(arms, **options):
    agents = {"own": {"kind": "tests.dpt.test_batches:Fixed", **options}}
    settings = {"task.arms": arms, "task.batches": 3, "eval.agents": "even,own"}
    return dpt.load_recipe("bernoulli_bandit", QUICK | settings | {"agents": agents})


@pytest.mark.usefixtures("without_figures")
def test_an_own_rule_meets_the_same_tests_and_luck_as_ours(tmp_path):
    agents = dpt.evaluate(with_own_rule(2), tmp_path)["agents"]
    assert agents["own"]["regret"] == agents["even"]["regret"]


@pytest.mark.parametrize(
    ("arms", "options", "cause"),
    [
        (3, {}, r"the shape \(arms, tests\)"),
        (2, {"first": 0.9}, "sum to one"),
        (2, {"first": -0.5, "second": 1.5}, "at least zero"),
        (2, {"third": 1}, "TypeError"),
    ],
)
def test_a_faulty_rule_is_refused_before_anything_is_written(arms, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        dpt.run(with_own_rule(arms, **options), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.usefixtures("without_figures")
def test_the_documented_rule_is_tuned_and_joins_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(block("ab-tests.md", "python", 1))
    sizes = ["--workers=1", "--eval.agents=even,ours", "--eval.tasks=200"]
    main([*shlex.split(block("ab-tests.md", "sh", 2))[1:], *sizes, "--eval.tuning_tasks=400"])
    agents = json.loads((tmp_path / "runs/rule/summary.json").read_text())["agents"]
    assert agents["ours"]["runs"][0]["tuned"]["epsilon"] < 0.5
    regrets = [agents[name]["regret"]["mean"] for name in ("explorer", "ours", "even")]
    assert regrets == sorted(regrets)


def test_the_network_is_the_same_on_tensors_and_for_any_order_of_arms():
    weights, trials = (
        BatchModel.load(find_record("ab_test", in_batches=True)).rule.weights,
        RNG(0).integers(0, 900, (5, 8)) * 1.0,
    )

    def shares(order, xp):
        arrays = (
            trials[order],
            (trials[order] ** 1.1 / 50).round(),
            np.full(8, 1e3),
            np.full(8, 1e4),
        )
        n, s, size, left = map(xp.asarray, arrays)
        own = {name: xp.asarray(values.astype(float)) for name, values in weights.items()}
        return shares_of(own, BROAD[True].belief(Totals(n, s), xp), n, size, left, xp)

    order = [3, 0, 4, 1, 2]
    assert shares(order, torch).numpy() == pytest.approx(shares(slice(None), np)[order])


def today(trials, successes):
    arms = [f"arm {n}" for n in range(len(successes))]
    return pd.DataFrame({"arm": arms, "trials": trials, "successes": successes})


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (today(0, [0] * 50), [0.02] * 50),
        (today(10**7, [0, 0]), [0.5, 0.5]),
        (today(10**7, [10_000, 11_000, 9_900]), [0, 1, 0]),
        (today(10**7, [9_990_000, 9_989_000]), [1, 0]),
        (today([10**7, 200], [10_000, 100]), [0, 1]),
    ],
)
def test_plain_cases_get_the_plain_answer(table, expected):
    for column in dpt.act(None, table, traffic=10**6).probabilities.values():
        assert column == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("is_binary", [True, False])
def test_rows_totals_and_single_pulls_give_one_answer(is_binary):
    rewards = RNG(0).random(90)
    rows = pd.DataFrame({"arm": [*"abc"] * 30, "reward": rewards.round(0 if is_binary else 3)})
    names = {"trials": "size", "successes": "sum"}
    names = names if is_binary else {"count": "size", "mean": "mean", "sd": "std"}
    totals = rows.groupby("arm").reward.agg(**names)
    stepped, added = (dpt.Policy(actions=[*"abc"], traffic=1090, batch=90) for _ in range(2))
    for row, reward in enumerate(rows.reward):
        stepped.observe(row % 3, reward)
    for part in (rows[:40], rows[40:]):
        added.observe_totals(part.assign(date="2026-03-06"))
    expected = dpt.act(None, totals, traffic=1000, batch=90).probabilities
    for policy in (stepped, added, dpt.Policy(totals=rows, traffic=1000, batch=90)):
        assert policy.probabilities() == pytest.approx(expected["explorer"], abs=1e-5)
        assert policy.chance_best() == pytest.approx(expected["chance_best"])


@pytest.mark.slow
def test_a_model_of_single_pulls_reads_totals_as_their_rows():
    rows = pd.DataFrame({"arm": ["arm 0"] * 3 + ["arm 1"] * 2, "reward": [1, 1, 0, 0, 1]})
    first, second = (dpt.act("generalist", log) for log in (rows, today([3, 2], [2, 1])))
    assert first.probabilities["generalist"] == pytest.approx(
        second.probabilities["generalist"]
    )
    assert first.notes == second.notes


def test_the_page_for_ab_tests_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "today.csv").write_text(block("ab-tests.md", "csv"))
    main([*shlex.split(block("ab-tests.md", "sh"))[1:], "--json"])
    shares = json.loads(capsys.readouterr().out)["probabilities"]
    exec(block("ab-tests.md", "python"), names := {})
    assert names["policy"].probabilities() == pytest.approx([*shares.values()])
    assert shares["short title"] > shares["control"]


@pytest.mark.parametrize("count", [2, 3, 200])
def test_a_deviation_from_few_trials_is_doubted_as_by_students_t(count):
    gap = student.ppf(0.95, 2 * count - 2) * np.sqrt(2 / count)
    totals = pd.DataFrame({"arm": [*"ab"], "count": count, "mean": [0, gap], "sd": 1.0})
    chances = dpt.act(None, totals).probabilities["chance_best_flat"]
    assert chances == pytest.approx([0.05, 0.95], abs=1e-3)


@pytest.mark.parametrize(("model", "remedy"), [(None, "--model"), ("generalist", "--states")])
def test_an_mdps_log_is_not_taken_for_a_bandits(model, remedy):
    log = pd.DataFrame({"state": 0, "arm": [0, 1], "reward": [0, 1], "next_state": 0})
    with pytest.raises(InputError, match=f"next_state column.*{remedy}"):
        dpt.act(model, log)


@pytest.mark.parametrize(("successes", "is_told"), [([0, 1], True), ([5, 6], False)])
def test_advice_says_when_rates_are_lower_than_it_covers(successes, is_told):
    notes = dpt.act(None, today(5000, successes), traffic=20_000).notes
    assert any("outside the 0.1% to 99.9%" in note for note in notes) == is_told


def test_advice_imports_nothing_that_is_slow_to_start(tmp_path):
    today(1000, [10, 20]).to_csv(file := tmp_path / "today.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "dpt", "act", file, "--traffic=5000"]
    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert not imported & {"torch", "transformers", "numba", "scipy.stats", "scipy.optimize"}
