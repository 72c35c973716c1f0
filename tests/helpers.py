import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from baselines.tally import Tally
from data_gen.history import History
from data_gen.rollout import rollout
from dpt.commands import load_recipe
from dpt.evaluation.scoring import TaskSet
from dpt.methods.protocol import Training
from dpt.predictors.finetuning import finetuning_setup
from dpt.predictors.histories import draw_histories
from dpt.predictors.models import new_model
from dpt.predictors.pretraining import supervised

ROOT = Path(__file__).parent.parent
# Tiny checkpoints, fine-tuned by version 0.5.0.
FINETUNED = ROOT / "tests/formats/finetuned"
# A fine-tuned `graph` that release 0.5.0 shipped.
TABULAR = ROOT / "tests/formats/tabular"

TINY = {
    "workers": 1,
    "data.tasks": 60,
    "data.episodes": 6,
    "model.width": 12,
    "model.heads": 2,
    "train.steps": 6,
    "train.batch_size": 8,
    "train.validation_tasks": 4,
    "eval.tasks": 20,
    "eval.tuning_tasks": 4,
    "eval.episodes": 5,
}


GRAPH = {"model.encoding": "graph", "model.query_layers": 0}


def tiny(name, overrides=None):
    """A recipe that runs in about a second."""
    return load_recipe(name, TINY | (overrides or {}))


def untrained(recipe):
    return new_model(recipe.model.network, recipe.task, recipe.data_problem, recipe.seed)


def draw_batch(data, model, problem, size, contexts, rng):
    """Return what pretraining would give the model, and ask of it."""
    histories = draw_histories(data, model.config, problem, size, contexts, rng)
    setup = supervised(None, model)
    context, queries = setup.context(histories)
    return SimpleNamespace(context=context, queries=queries, targets=setup.label(histories))


def random_model(recipe, device="cpu"):
    """Zero-initialised layers would hide any fault."""
    model, generator = untrained(recipe), torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        parameter.data = 0.3 * torch.randn(parameter.shape, generator=generator)
    return model.to(device)


def block(page, language, index=0):
    """Return a code block of the docs."""
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[
        index
    ]


def flags(overrides=None):
    return [f"--{key}={value}" for key, value in (TINY | (overrides or {})).items()]


def score(family, baseline, tasks, episodes=None):
    return TaskSet(family, family.problem(episodes), 0, "test", tasks).score(baseline.build)


def play(family, baseline, tasks, episodes):
    """Return the sampled tasks, what happened in them, and its tally."""
    rng, problem = np.random.default_rng(0), family.problem(episodes)
    sampled = family.sample(tasks, rng)
    history = History.blank(tasks, problem.spaces, problem.steps)
    rollout(sampled, baseline.build(problem, tasks, rng), problem, rng, [history.record])
    return sampled, history, history.tally(np.full(tasks, problem.steps), problem.spaces)


def bandit_tally(counts, sums, copies=1):
    tally = Tally.empty(copies, 1, len(counts))
    tally.counts[:], tally.reward_sums[:] = counts, sums
    return tally


def stderr(samples):
    return np.std(samples, ddof=1, axis=0) / np.sqrt(len(samples))


def assert_mean(samples, expected, expected_stderr=0.0, errors=3):
    """The mean must lie within a few combined standard errors of `expected`."""
    tolerance = errors * np.hypot(stderr(samples), expected_stderr) + 1e-8
    mean = np.mean(samples, axis=0)
    assert np.all(abs(mean - expected) <= tolerance), f"{mean} is not {expected} ± {tolerance}"


def snapshot(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def setup_of(recipe):
    """The parts of the training loop, for the recipe's method."""
    return recipe.model.setup(Training(recipe, recipe.model.plan(recipe).schedule))


def finetuning_of(recipe):
    return finetuning_setup(Training(recipe, recipe.finetune), recipe.model.network)
