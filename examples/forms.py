"""Families that are one function each: costs, contexts, vectors and drift.

python examples/forms.py [OUT] runs the first, and `dpt run examples.forms:NAME` runs any.
"""

import sys

import numpy as np

import dpt

SETTINGS = {"task.horizon": 10, "data.tasks": 2000, "train.steps": 200, "eval.episodes": 20}


def repairs(count, rng):
    """Noisy costs, a random start and a terminal state: bring a fault's level down to 0."""
    levels = np.arange(5)
    # A quick fix may gain one level, and a slow one two.
    works = rng.uniform(0.1, 0.9, (count, 1, 2, 1))
    better = np.eye(5)[np.maximum(levels[:, None] - [1, 2], 0)]
    return {
        "transitions": works * better + (1 - works) * np.eye(5)[:, None],
        "costs": rng.uniform([1, 2], [3, 5], (count, 5, 2)),
        "noise": rng.uniform(0.2, 1, count),
        "start": [0, 0.1, 0.2, 0.3, 0.4],
        "terminal": [0],
    }


def ads(count, rng):
    """Numbered contexts: three kinds of visitor, who mostly agree about four ads."""
    appeal = rng.uniform(0.1, 0.7, (count, 1, 4)) + rng.uniform(0, 0.2, (count, 3, 4))
    return {"means": appeal, "context_probabilities": [0.6, 0.3, 0.1]}


def patients(count, rng, pulls=200):
    """Context vectors: each of three drugs works best near its own kind of patient."""
    contexts = rng.uniform(-1, 1, (count, pulls, 2))
    suited = rng.uniform(-1, 1, (count, 1, 3, 2))
    distances = ((contexts[:, :, None] - suited) ** 2).sum(axis=-1)
    return {"contexts": contexts, "means": np.exp(-distances), "noise": 0.1}


def seasons(count, rng, pulls=200):
    """Drift: each of three arms rises and falls once in 100 pulls."""
    phases = rng.random((count, 1, 3)) + np.arange(pulls)[:, None] / 100
    return {"means": 0.5 + 0.4 * np.sin(2 * np.pi * phases), "drifts": True}


def main(out, overrides=None):
    return dpt.run(dpt.load_recipe("forms:repairs", SETTINGS | (overrides or {})), out)


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else "runs/example_forms"))
