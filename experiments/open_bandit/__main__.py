"""Replay the Open Bandit Dataset's sample, and write the table of its page."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from dpt import commands
from dpt.reporting.table import with_error
from experiments.pages import fill, markdown_table

ITEMS = {"all": 80, "men": 34, "women": 46}
COLUMNS = {"arm": "item_id", "reward": "click", "propensity": "propensity_score"}
# Short, so that even 80 items leave a random log two runs.
PULLS = 20


def replay(path: Path, items: int, agent: str) -> dict:
    # With a fixed policy beside it, a learner that cannot be replayed is left out.
    agents = list(dict.fromkeys([agent, "random"]))
    settings = {"task.arms": items, "eval.episodes": PULLS, "eval.agents": agents}
    with TemporaryDirectory() as out:
        recipe = commands.load_recipe("bernoulli_bandit", settings)
        return commands.replay(recipe, path, out, columns=COLUMNS)


def row(data: Path, campaign: str, logger: str) -> list[str]:
    path = data / logger / campaign / f"{campaign}.csv"
    fixed, learning = (replay(path, ITEMS[campaign], name) for name in ("random", "thompson"))
    thompson = learning["agents"].get("thompson")
    return [
        f"`{logger}/{campaign}`",
        f"{fixed['effective_sample_size']:,.0f}",
        with_error(fixed["agents"]["random"]["return"]),
        with_error(thompson["return"]) if thompson else "left out",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds random/ and bts/")
    data = parser.parse_args().data
    rows = [row(data, campaign, logger) for campaign in ITEMS for logger in ("random", "bts")]
    header = ["Log", "Effective sample size", "`random`", "`thompson`"]
    fill("experiments/open_bandit/README.md", "open_bandit", markdown_table(header, rows))
