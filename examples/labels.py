"""Train on labels of your own: a softmax of the true action values, in place of a*.

python examples/labels.py [OUT]
"""

import sys

from scipy.special import softmax

import dpt

SETTINGS = {
    "data.labels": "labels:nearly_optimal",
    "data.tasks": 2000,
    "train.steps": 200,
    "train.batch_size": 64,
    "eval.episodes": 30,
    "eval.tasks": 200,
    "eval.tuning_tasks": 50,
    "eval.agents": "thompson, random",
}


def nearly_optimal(tasks, situation):
    """Return a target for each task and action. A gap is V* − Q*, so a* has none."""
    return softmax(-tasks.gaps_at(situation) / 0.05, axis=-1)


def main(out, overrides=None):
    return dpt.run(dpt.load_recipe("bernoulli_bandit", SETTINGS | (overrides or {})), out)


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "runs/example_labels"))
