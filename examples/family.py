"""Define a family of tasks as a class, train on it, and compare with the baselines.

python examples/family.py [OUT]
"""

import sys

import numpy as np

import dpt
from baselines.options import options
from baselines.protocol import Problem, Spaces
from data_gen.tasks.bandits import bandits
from data_gen.tasks.base import Family

SETTINGS = {
    "task.arms": 6,
    "data.tasks": 2000,
    "train.steps": 200,
    "train.batch_size": 64,
    "eval.episodes": 30,
    "eval.tasks": 200,
    "eval.tuning_tasks": 50,
    "eval.agents": "thompson, random",
}


@options
class Hill(Family):
    """The arms pay less the further they are from a hidden peak. Fields are `task` settings."""

    arms: int = 8
    width: float = 0.3

    def problem(self, episodes=None):
        """Return what every agent is told."""
        spaces = Spaces((1,), self.arms, horizon=1)
        return Problem(spaces, episodes or 50, prior=None, binary_rewards=True)

    def sample(self, count, rng):
        distance = np.linspace(0, 1, self.arms) - rng.random((count, 1))
        return bandits(0.9 * np.exp(-((distance / self.width) ** 2)), "bernoulli")


def main(out, overrides=None):
    return dpt.run(dpt.load_recipe("family:Hill", SETTINGS | (overrides or {})), out)


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "runs/example_family"))
