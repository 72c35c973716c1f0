"""Reading the Upworthy Research Archive."""

import pandas as pd

COLUMNS = {
    "task": "clickability_test_id",
    "date": "test_week",
    "trials": "impressions",
    "successes": "clicks",
}
# Caching broke the randomisation in these weeks.
FAULTY = 201325, 201402


def read_packages(path: str) -> pd.DataFrame:
    """Return a row for each arm of each soundly randomised test."""
    packages = pd.read_csv(path, usecols=list(COLUMNS.values()))
    return packages[~packages.test_week.between(*FAULTY)]
