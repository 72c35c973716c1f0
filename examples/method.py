"""A method of your own: learn which arm is best from the pulls so far, and act on a sample.

python examples/method.py [OUT]
"""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import nn

import dpt
from baselines.choice import categorical
from baselines.learner import TallyLearner

SETTINGS = {"model.kind": "method:BestArm", "train.steps": 300, "eval.episodes": 100}
SETTINGS |= {"eval.tasks": 500, "eval.agents": "thompson, random"}


@dataclass
class BestArm:
    width: int = 32  # Each field is a setting, as in --model.width=64.
    needs_dataset = False  # It learns from its own runs.

    def misfit(self, problem):
        return None if problem.spaces.is_bandit else "it needs a bandit without contexts"

    def network(self, problem):
        """From each arm's features to a logit that it is the best."""
        hidden = nn.Linear(3, self.width), nn.ReLU()
        return nn.Sequential(*hidden, nn.Linear(self.width, 1), nn.Flatten(1))

    def setup(self, family, problem, data, seed):
        network = self.network(problem)
        source = dpt.OwnRuns(family, problem, self.agent(network), partial(batch, problem))
        return dpt.Setup(source, network, nn.functional.cross_entropy)

    def agent(self, model):
        return partial(Sampler, model)


def features(tally):
    """Each arm's pulls, mean reward and total reward: (tasks, arms, 3)."""
    columns = np.log1p(tally.counts), tally.mean_rewards(), np.arcsinh(tally.reward_sums)
    return np.stack(columns, axis=-1)[:, 0]


def batch(problem, examples, rng):
    """The network's input and its target: the start of each run, and the best arm."""
    lengths = rng.integers(problem.steps, size=len(examples.optimal))
    tally = examples.history.tally(lengths, problem.spaces)
    return features(tally), examples.optimal[:, 0, 0].argmax(axis=-1)


class Sampler(TallyLearner):
    """Pulls each arm with the probability that the network gives it."""

    def __init__(self, model, problem, tasks, rng):
        super().__init__(problem, tasks, rng)
        self.model = model

    def action_probabilities(self, situation):
        inputs = torch.from_numpy(features(self.tally)).to(next(self.model.parameters()))
        return self.model(inputs).softmax(dim=-1).numpy(force=True)

    def act(self, situation):
        return categorical(self.action_probabilities(situation), self.rng)


def main(out, overrides=None):
    return dpt.run(dpt.load_recipe("bernoulli_bandit", SETTINGS | (overrides or {})), out)


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "runs/example_method"))
