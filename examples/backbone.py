"""Train a network of your own: a GRU in the place of the transformer.

python examples/backbone.py [OUT]
"""

import sys

from torch import nn

import dpt

SETTINGS = {
    # Or one of `transformers`, such as hf:gpt2, hf:llama or hf:mamba.
    "model.backbone": "backbone:GRU",
    "model.layers": 1,
    "data.tasks": 2000,
    "train.steps": 300,
    "train.batch_size": 32,
    "eval.episodes": 30,
    "eval.tasks": 200,
    "eval.tuning_tasks": 50,
    "eval.agents": "thompson, random",
}


class GRU(nn.Module):
    """Maps (batch, tokens, width) to the same shape. No output may see a later token."""

    def __init__(self, width, layers):
        super().__init__()
        self.gru = nn.GRU(width, width, layers, batch_first=True)

    def forward(self, tokens):
        return self.extend(tokens, None)[0]

    def extend(self, tokens, state):
        """Optional. Without it, acting reads the whole history again at every step."""
        outputs, state = self.gru(tokens, state)
        return tokens + outputs, state


def main(out, overrides=None):
    return dpt.run(dpt.load_recipe("bernoulli_bandit", SETTINGS | (overrides or {})), out)


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "runs/example_backbone"))
