import pickle

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit, logit

from baselines.errors import InputError
from data_gen.tasks.denoising import posterior_log_odds
from data_gen.tasks.past_experiments import PastExperiments
from dpt.config.changes import read_change
from dpt.config.loading import load_recipe
from experiments.past_experiments import write_history
from tests.helpers import assert_mean

RNG = np.random.default_rng


def means(family, split, count=500):
    return family.sample_split(split, count, RNG(0)).mdps.rewards[:, 0]


def test_denoising_is_calibrated_and_recovers_the_correlation_that_noise_hides():
    rng, covariance = RNG(0), 0.5 * np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]])
    true = rng.multivariate_normal([-1, 0, 1], covariance, 1000)
    trials = rng.choice([0, 10, 20], true.shape, p=[0.1, 0.6, 0.3])
    successes = rng.binomial(trials, expit(true))
    draws = posterior_log_odds(trials, successes, rng)

    observed = (successes / np.maximum(trials, 1))[trials.all(axis=1)]
    assert np.corrcoef(observed.T)[0, 1] < 0.6
    # The estimate of a covariance from these tasks has a standard error of about 0.05.
    np.testing.assert_allclose(np.cov(draws.reshape(-1, 3).T), covariance, atol=0.15)
    assert_mean((draws < true).mean(axis=0), 0.5, expected_stderr=0.015)
    z = (true - draws.mean(axis=0)) / draws.std(axis=0)
    assert_mean(z**2, 1, expected_stderr=0.1)


def test_arms_that_differ_only_by_noise_come_out_alike(tmp_path):
    write_history(tmp_path / "h.csv", np.full((400, 2), 0.3), np.full((400, 2), 10))
    found = means(PastExperiments(file=str(tmp_path / "h.csv")), "train")
    # The observed rates have a standard deviation of √(0.3·0.7/10) = 0.145.
    assert found.std() < 0.05
    assert found.mean() == pytest.approx(0.3, abs=0.02)


def test_held_out_rows_never_reach_training_and_order_does_not_matter(tmp_path):
    true, trials = RNG(0).uniform(0.1, 0.4, (30, 2)), np.full((30, 2), 10**6)
    write_history(tmp_path / "a.csv", true, trials)
    first = PastExperiments(file=str(tmp_path / "a.csv"))
    near = abs(logit(means(first, "test"))[:, None] - logit(true)).max(axis=-1) < 0.02
    assert near.any(axis=1).all()
    tested = {f"drug {task}" for task in np.flatnonzero(near.mean(axis=0) > 0.1)}
    assert len(tested) == 6
    # Under any seed, a cluster is one experiment.
    drawn = [first.sample_split("test", 50, RNG(seed)) for seed in (1, 2)]
    pairs = {
        (cluster, abs(true - mean).max(axis=-1).argmin())
        for tasks in drawn
        for cluster, mean in zip(tasks.cluster, tasks.mdps.rewards[:, 0], strict=True)
    }
    assert {f"drug {task}" for _, task in pairs} == tested
    assert len(pairs) == len({cluster for cluster, _ in pairs}) == 6

    header, *rows = (tmp_path / "a.csv").read_text().splitlines()
    rows = [r.rpartition(",")[0] + ",7" if r.partition(",")[0] in tested else r for r in rows]
    (tmp_path / "b.csv").write_text("\n".join([header, *reversed(rows)]))
    second = PastExperiments(file=str(tmp_path / "b.csv"))
    np.testing.assert_array_equal(means(first, "train"), means(second, "train"))
    assert first.facts()["fingerprint"] != second.facts()["fingerprint"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("new,0,5,6", "row 42: successes '6' is not between"),
        ("new,0,5,0.4", "row 42: successes '0.4' is not a whole number"),
        ("drug 3,1,5,2", "row 42: arm '1' already has a row"),
        ("drug 3,typo,5,2", "row 42: arm 'typo' was tried in under a quarter"),
    ],
)
def test_impossible_rows_are_refused(row, cause, tmp_path):
    write_history(path := tmp_path / "h.csv", np.full((20, 2), 0.5), np.full((20, 2), 9))
    path.write_text(f"{path.read_text()}\n{row}")
    with pytest.raises(InputError, match=cause):
        PastExperiments(file=str(path)).problem()


def history(trials):
    rows = [(f"test {t}", arm, trials, t % 5) for t in range(20) for arm in ("a", "b")]
    return pd.DataFrame(rows, columns=["task", "arm", "trials", "successes"])


def test_subtotals_are_no_arm():
    table = history(9)
    sums = table.groupby("task", as_index=False).sum().assign(arm="All")
    task = load_recipe("past_experiments", {"task.file": pd.concat([table, sums])}).task
    assert task.experiments.arms == sorted(set(table.arm))
    assert "20 rows whose arm is 'All' are left out" in task.facts()["remark"]
    with pytest.raises(InputError, match=r"row 41: arm 'Kaikki' is .*the total"):
        named = sums.assign(arm="Kaikki")
        load_recipe("past_experiments", {"task.file": pd.concat([table, named])})


@pytest.mark.parametrize(
    ("trials", "given", "expected"),
    [
        (20, {}, (40, 50_000, 16, 2000)),
        (2000, {}, (4000, 12_500, 64, 1000)),
        (10**7, {}, (10_000, 5000, 160, 632)),
        (10**7, {"eval.episodes": 100}, (100, 50_000, 16, 2000)),
        (2000, {"data.tasks": 10, "train.steps": 3}, (4000, 10, 64, 3)),
    ],
)
def test_the_median_experiment_sets_the_length_and_the_size(trials, given, expected):
    table = history(trials)
    table.loc[0, "trials"] *= 1000
    recipe = load_recipe("past_experiments", {"task.file": table} | given)
    data = recipe.data
    assert (data.episodes, data.tasks, data.contexts, recipe.train.steps) == expected
    assert recipe.eval.episodes == data.episodes


def test_a_table_in_memory_serves_as_its_file_does(tmp_path):
    history(9).to_csv(tmp_path / "h.csv")
    stored = load_recipe("past_experiments", {"task.file": tmp_path / "h.csv"})
    table = history(9).replace("test 3", "test\xa0 3").groupby(["task", "arm"]).sum()
    recipe = load_recipe("past_experiments", {"task.file": table})
    changed = read_change(recipe, {"eval": {"episodes": 5}}, "shift").task
    for task in (recipe.task, changed, pickle.loads(pickle.dumps(recipe.task))):
        assert task.facts() == stored.task.facts()

    (tmp_path / "r.yaml").write_text(yaml.safe_dump(recipe.settings("eval")))
    with pytest.raises(InputError, match="was a table in memory"):
        load_recipe(tmp_path / "r.yaml")
    with pytest.raises(InputError, match=r"task\.file: expected a file's path.*not a dict"):
        load_recipe("past_experiments", {"task.file": table.to_dict("list")})
