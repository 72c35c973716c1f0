"""A/B advice when the base rate moves, results come late, or sales are rare."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import dpt
from baselines.batched.beliefs import Totals, generic_belief
from baselines.batched.evidence import Cells, of_sales
from baselines.batched.periods import drift_weight, effective_totals
from baselines.errors import InputError

RNG = np.random.default_rng
WEEKEND = [("Fri", "A", 9000, 360), ("Fri", "B", 1000, 30)]
WEEKEND += [("Sat", "A", 1000, 80), ("Sat", "B", 9000, 630)]


def daily(rows, period="day"):
    return pd.DataFrame(rows, columns=[period, "arm", "trials", "successes"])


def amounts(*rows):
    table = pd.DataFrame(rows, columns=["count", "mean", "sd"])
    return table.assign(arm=[*"ABCD"][: len(rows)])


def advice(table, column="chance_best", **options):
    return dpt.act(None, table, traffic=70_000, **options).probabilities[column]


@pytest.mark.parametrize(
    "shares",
    [
        [[1, 1], [9, 1], [1, 9]],
        # The last arm joins late.
        [[1, 1, 1, 0], [1, 1, 1, 0], [1, 1, 1, 3]],
        # Each arm meets only its neighbours.
        [[1, 1, 0], [0, 1, 1], [0, 1, 1]],
    ],
)
def test_equal_arms_differ_by_their_stated_error_while_the_base_rate_moves(shares):
    rng, runs = RNG(0), 300
    trials = 2000 * np.array(shares)
    scores = []
    for _ in range(runs):
        successes = rng.binomial(trials, [[0.03], [0.045], [0.06]])
        count, total = effective_totals(1.0 * trials, 1.0 * successes, is_rate=True)
        mean, sd, _ = generic_belief(Totals(count, total))
        scores.append((mean[-1] - mean[0]) / np.hypot(sd[-1], sd[0]))
    assert np.mean(scores) == pytest.approx(0, abs=4 / np.sqrt(runs))
    assert np.var(scores) == pytest.approx(1, abs=4 * np.sqrt(2 / runs))


@pytest.mark.parametrize("period", ["day", "date", "batch", "week", "segment", "device"])
def test_the_winner_of_every_period_wins(period):
    # The inverse-variance average of the days' log odds ratios is 1.83 deviations from zero.
    chances = advice(daily(WEEKEND, period), "chance_best_flat")
    assert chances[0] == pytest.approx(ndtr(1.83), abs=0.01)


def test_a_log_batches_late_results_and_running_totals_give_one_answer():
    table = daily(WEEKEND).replace({"Fri": "2026-03-06", "Sat": "2026-03-07"})
    log = table.loc[table.index.repeat(table.trials)]
    log["reward"] = 1 * (log.groupby(level=0).cumcount() < log.successes)
    log["timestamp"] = log.day + np.where(log.reward, " 09:30", " 17:00")
    counts = table.groupby("arm")[["trials", "successes"]]
    running = table.assign(**counts.cumsum())

    batched, late = (dpt.Policy(actions=["A", "B"], traffic=90_000) for _ in range(2))
    for _, day in table.groupby("day"):
        batched.observe_totals(day.drop(columns="day"))
        late.observe_totals(day.assign(successes=10))
    late.observe_totals(table.assign(trials=0, successes=table.successes - 10))
    stepped = dpt.Policy(actions=["A", "B"], traffic=90_000, batch=10_000)
    for arm, reward in zip(log.arm, log.reward, strict=True):
        stepped.observe(int(arm == "B"), reward)

    expected = pytest.approx(advice(table))
    assert advice(log[["timestamp", "arm", "reward"]]) == expected
    assert advice(running, cumulative=True) == expected
    for policy in (batched, late, stepped):
        assert policy.chance_best() == expected
        assert policy.traffic == 70_000


def test_late_results_without_trials_are_refused_and_change_nothing():
    policy = dpt.Policy(totals=daily(WEEKEND), traffic=1000)
    before = policy.chance_best()
    with pytest.raises(InputError, match="more successes than trials in Sun"):
        policy.observe_totals(daily([("Fri", "A", 0, 5), ("Sun", "B", 0, 5)]))
    assert policy.chance_best() == pytest.approx(before)


@pytest.mark.parametrize(
    ("trials", "successes", "is_asked"),
    [
        ([1000, 2100, 3000], [30, 61, 95], True),
        ([1000, 2100, 3000], [30, 61, 60], False),
        ([1000, 1000, 1000], [30, 31, 35], False),
        ([1000, 1020, 1500], [30, 45, 50], False),
    ],
)
def test_only_rows_that_could_be_running_totals_are_asked_about(trials, successes, is_asked):
    rows = [(day, arm, trials[day], successes[day]) for day in (2, 1, 0) for arm in "AB"]
    if is_asked:
        with pytest.raises(InputError, match=r"running totals.*--cumulative"):
            advice(daily(rows))
    assert advice(daily(rows), cumulative=False if is_asked else None) == pytest.approx(
        [0.5] * 2
    )


def test_only_uneven_totals_without_a_date_allow_for_drift():
    uneven = daily([(1, "A", 10_000, 300), (1, "B", 90_000, 3150)])
    even = daily([(1, "A", 50_000, 1500), (1, "B", 50_100, 1750)])
    assert advice(uneven)[1] > 0.97
    assert 0.6 < advice(uneven.drop(columns="day"))[1] < 0.85
    assert advice(even.drop(columns="day")) == pytest.approx(advice(even))


def test_arms_that_never_met_are_not_told_apart():
    assert advice(daily([(1, "A", 9000, 270), (2, "B", 9000, 400)])).max() < 0.7


def test_an_arm_that_may_be_best_keeps_some_traffic():
    assert advice(daily(WEEKEND), "explorer").min() == pytest.approx(0.15, abs=1e-4)


def test_single_visitors_are_learned_from():
    policy, rng = dpt.Policy(actions=2, traffic=400, batch=1, seed=0), RNG(0)
    for _ in range(200):
        arm = policy.act()
        policy.observe(arm, int(rng.random() < [0.1, 0.6][arm]))
    assert policy.probabilities()[1] > 0.9
    # The worse arm is dropped after a few pulls, so some doubt remains.
    assert policy.chance_best()[1] > 0.8


@pytest.mark.parametrize("visitors", [100, 1000])
def test_an_arm_with_no_sale_yet_is_still_tried(visitors):
    table = amounts((20_000, 1.2, 15), (visitors, 0, 0))
    assert 0.15 < advice(table)[1] < 0.5
    assert advice(table, "explorer")[1] > 0.1


def test_an_arm_that_never_sells_is_dropped_in_the_end():
    assert advice(amounts((20_000, 0.6, 3.4), (20_000, 0, 0)), "explorer")[1] < 0.01


def test_sales_of_one_price_count_as_conversions():
    rates = np.array([0.03, 0.036])
    revenue = amounts(*((10_000, 20 * p, 20 * np.sqrt(p * (1 - p))) for p in rates))
    conversions = daily([(1, "A", 10_000, 300), (1, "B", 10_000, 360)])
    assert advice(revenue) == pytest.approx(advice(conversions), abs=0.003)


@pytest.mark.parametrize("level", [-5, 0.1, 1e6])
def test_gaussian_amounts_are_compared_within_days(level):
    first = amounts((900, level, 1), (100, level + 0.1, 1)).assign(day=1)
    second = amounts((100, level + 3, 1), (900, level + 3.1, 1)).assign(day=2)
    error = np.sqrt((1 / 900 + 1 / 100) / 2)
    chances = advice(pd.concat([first, second]), "chance_best_flat")
    assert chances[1] == pytest.approx(ndtr(0.1 / error), abs=0.005)


def test_a_broken_arm_does_not_make_the_others_gaps_more_believable():
    rows = [(1, "A", 10_000, 300), (1, "B", 10_000, 345), (1, "C", 10_000, 305)]
    with_broken = advice(daily([*rows, (1, "D", 10_000, 10)]))
    assert with_broken == pytest.approx([*advice(daily(rows)), 0], abs=0.01)


def test_a_prior_on_amounts_reads_many_sales_as_their_mean_and_its_error():
    trials, means, sd = np.full((1, 2), 40_000.0), np.array([1.2, 1.4]), np.array([9, 11])
    cells = Cells(trials, trials * means, trials * sd**2)
    belief = generic_belief(of_sales(cells, np.array([False]), as_rates=False).totals)
    assert belief.mean[:, 0] == pytest.approx(means)
    assert belief.sd[:, 0] == pytest.approx(sd / 200, rel=0.02)


def test_a_split_allows_for_drift_only_in_a_large_test_or_when_the_rate_has_moved():
    trials = np.full((2, 2), 1000.0)
    steady = np.full((2, 2), 20.0)
    moved = np.array([[10.0, 10.0], [40.0, 40.0]])
    assert drift_weight(trials, steady, pulls_left=1000) < 0.05
    assert drift_weight(trials, moved, pulls_left=1000) > 0.99
    # 2% of 30,000 pulls gives each arm 300 successes, and the χ² test's p-value is 1.
    assert drift_weight(trials, steady, 26_000) == pytest.approx(1 - 0.5 / 1.01, abs=1e-3)
