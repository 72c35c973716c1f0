"""Train with a loss of your own: the Brier score in the place of cross-entropy.

python examples/loss.py [OUT]
"""

import sys

import dpt

SETTINGS = {
    "train.loss": "loss:brier",
    "data.tasks": 2000,
    "train.steps": 200,
    "train.batch_size": 64,
    "eval.episodes": 30,
    "eval.tasks": 200,
    "eval.tuning_tasks": 50,
    "eval.agents": "thompson, random",
}


def brier(logits, target):
    """Both are (queries, actions), and each row of `target` sums to one. Return a mean."""
    return ((logits.softmax(dim=-1) - target) ** 2).sum(dim=-1).mean()


def main(out, overrides=None):
    return dpt.run(dpt.load_recipe("bernoulli_bandit", SETTINGS | (overrides or {})), out)


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "runs/example_loss"))
