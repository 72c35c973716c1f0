"""Follow the shipped advice through Upworthy's latest tests, as a user of `Policy` would."""

import argparse

import numpy as np
import pandas as pd
import pyarrow as pa

from dpt import Policy
from dpt.evaluation.statistics import estimate
from dpt.reporting.table import with_error
from experiments.pages import fill
from experiments.upworthy.archive import COLUMNS, read_packages

BATCHES = 10


def clicks_lost(test: pd.DataFrame, rng: np.random.Generator) -> float:
    rates = (test.clicks / test.impressions).to_numpy()
    batch = int(test.impressions.sum()) // BATCHES
    arms = [f"arm {number}" for number in range(len(test))]
    policy = Policy(actions=arms, traffic=BATCHES * batch, batches=BATCHES)
    lost = 0.0
    for _ in range(BATCHES):
        shares = policy.probabilities()
        lost += batch * shares @ (rates.max() - rates)
        trials = rng.multinomial(batch, shares / shares.sum())
        successes = rng.binomial(trials, rates)
        policy.observe_totals(pa.table({"arm": arms, "trials": trials, "successes": successes}))
    return lost


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="a CSV file of the archive's packages, gzipped or not")
    packages = read_packages(parser.parse_args().path)
    in_order = packages.sort_values(COLUMNS["date"], kind="stable")
    tests = [test for _, test in in_order.groupby(COLUMNS["task"], sort=False) if len(test) > 1]
    latest = tests[-(len(tests) // 5) :]
    lost = [clicks_lost(test, np.random.default_rng(n)) for n, test in enumerate(latest)]
    figure = with_error(estimate(np.array(lost)))
    result = f"Over the latest {len(latest)} tests, run once each, it loses {figure} clicks."
    fill("experiments/upworthy/README.md", "advice", result)
