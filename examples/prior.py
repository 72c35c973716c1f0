"""Give Thompson sampling a prior of your own, and see what a wrong one costs.

python examples/prior.py [OUT]
"""

import sys

import dpt

SETTINGS = {
    "agents.pessimist": {"kind": "thompson", "prior": "prior:Pessimistic"},
    "eval.agents": "thompson, pessimist",
    "eval.tasks": 500,
}


class Pessimistic:
    """Beta(1, 9): every arm is expected to pay one time in ten."""

    def __init__(self, problem):
        self.successes, self.failures = 1, 9

    def sample(self, tally, rng):
        """Draw the arms' means from each task's posterior. A bandit has the one state 0."""
        pulls, paid = tally.counts[:, 0], tally.reward_sums[:, 0]
        return rng.beta(self.successes + paid, self.failures + pulls - paid)


def main(out, overrides=None):
    return dpt.evaluate(dpt.load_recipe("bernoulli_bandit", SETTINGS | (overrides or {})), out)


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "runs/example_prior"))
