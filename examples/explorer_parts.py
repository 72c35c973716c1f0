"""Give the explorer a bonus or a network of your own, and compare each with ours.

python examples/explorer_parts.py [OUT]
"""

import sys

import numpy as np
from torch import nn

import dpt

VARY = {
    "model.bonus": ["default", "explorer_parts:ucb"],
    "model.network": ["default", "explorer_parts:DeepSet"],
}
SETTINGS = {
    "model.kind": "explorer",
    "explorer.minutes": 0.01,
    "eval.episodes": 30,
    "eval.tasks": 200,
    "eval.tuning_tasks": 50,
    "eval.agents": "thompson, random",
}


def ucb(reward_variance, steps_left):
    """Parameters name what a bonus reads. Arrays are (tasks, states, actions)."""
    return np.sqrt(reward_variance * np.log1p(steps_left))


class DeepSet(nn.Module):
    """Maps (batch, tokens, width) to the same shape. Each token sees the mean of them all."""

    def __init__(self, width, layers):
        super().__init__()
        self.own = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.shared = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))

    def forward(self, tokens):
        for own, shared in zip(self.own, self.shared, strict=True):
            tokens = tokens + (own(tokens) + shared(tokens.mean(dim=1, keepdim=True))).relu()
        return tokens


def main(out, overrides=None):
    return dpt.compare("bernoulli_bandit", VARY, out, overrides=SETTINGS | (overrides or {}))


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "runs/example_explorer_parts"))
