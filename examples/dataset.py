"""Generate histories, and open them as a `datasets.Dataset`.

python examples/dataset.py [OUT]
"""

import sys

import dpt

SETTINGS = {"data.tasks": 500, "data.episodes": 50}


def main(out, overrides=None):
    dpt.generate(dpt.load_recipe("bernoulli_bandit", SETTINGS | (overrides or {})), out)
    histories = dpt.load_dataset(out, split="train")
    print(histories)

    table = histories.select_columns(["collector", "reward"]).to_pandas()
    print(table["reward"].map(sum).groupby(table["collector"]).mean().rename("mean return"))
    return histories


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "runs/example_dataset")
