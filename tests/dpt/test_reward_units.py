"""Where no episode ends early, the rewards' origin and scale change nothing."""

from functools import partial

import numpy as np
import pytest

from baselines.errors import InputError
from baselines.registry import AGENTS
from dpt import commands
from dpt.commands import load_recipe
from dpt.config.rivals import VARIANTS
from dpt.evaluation.scoring import TaskSet
from dpt.model.checkpoint import load_model
from dpt.predictors.transformer_agent import ModelAgent
from experiments.pretrain import FOLDER
from experiments.reference.checks import at_its_best
from tests.helpers import TABULAR, tiny

# The second is a task of costs. Powers of two would hide no rounding.
UNITS = [(1.0, 0.0), (1000.0, -5000.0)]


def arms(count, rng, scale, origin):
    return origin + scale * rng.random((count, 5))


def mdps(count, rng, scale, origin):
    moves = rng.dirichlet(np.full(4, 0.3), (count, 4, 2))
    return moves, origin + scale * rng.random((count, 4, 2))


def in_units(function, scale, origin, settings=None):
    task = {"arguments": {"scale": scale, "origin": origin}, "noise": 0.3 * scale}
    task |= {"horizon": 4} if function is mdps else {}
    return tiny(
        f"tests.dpt.test_reward_units:{function.__name__}", {"task": task} | (settings or {})
    )


def task_set(recipe, split="test"):
    return TaskSet(recipe.task, recipe.task.problem(25), 0, split, 12)


def assert_alike(first, second):
    """Rounding may break a tie the other way in a few tasks."""
    assert first.std() > 0
    assert np.isclose(first, second / UNITS[1][0], rtol=1e-6).mean() >= 0.75


@pytest.mark.slow
@pytest.mark.parametrize("function", [arms, mdps])
def test_every_agent_plays_the_same(function):
    labels = {"agents": dict.fromkeys([*AGENTS, *VARIANTS])}
    labels["agents"] |= {
        n: {"warmup": 5, "batch_size": 4, "width": 4} for n in AGENTS if "dqn" in n
    }
    labels["agents"] |= {
        kind: {"kind": "psrl", "rewards": kind} for kind in ("beta", "gaussian")
    }
    recipes, played = [in_units(function, *units, labels) for units in UNITS], 0
    for label in recipes[0].agents:
        try:
            regrets = [
                task_set(r).score(r.agents[label].make({}).build).regret for r in recipes
            ]
        except InputError:
            continue
        assert_alike(*regrets)
        played += 1
    assert played > 18


@pytest.mark.parametrize(("function", "label"), [(arms, "ucb_tuned"), (mdps, "mbie_eb")])
def test_tuning_chooses_the_same(function, label):
    recipes = [in_units(function, *units) for units in UNITS]
    tuned = [at_its_best(r.agents[label], task_set(r, "validation")) for r in recipes]
    assert_alike(
        *(task_set(r).score(t.build).regret for r, t in zip(recipes, tuned, strict=True))
    )


@pytest.mark.parametrize(
    ("function", "checkpoint"),
    [(arms, "gaussian_bandit"), (mdps, TABULAR)],
)
def test_a_shipped_model_plays_the_same(function, checkpoint):
    build = partial(ModelAgent, load_model(FOLDER / checkpoint))
    assert_alike(*(task_set(in_units(function, *units)).score(build).regret for units in UNITS))


def test_training_learns_the_same(tmp_path):
    weights = []
    for origin in (0, 1e9):
        recipe, out = (
            in_units(arms, 1.0, origin, {"data.collectors": "ucb"}),
            tmp_path / str(origin),
        )
        commands.generate(recipe, out / "data")
        commands.train(recipe, out / "data", out / "model")
        weights.append(load_model(out / "model").encoding.statistics.weight.detach())
    np.testing.assert_allclose(*weights, atol=1e-3)


def test_agents_with_the_true_prior_follow_its_offset():
    settings = {"eval.agents": "all", "eval.episodes": 25}
    recipes = [load_recipe("gaussian_bandit", settings | {"task.offset": x}) for x in (0, -70)]
    for label in recipes[0].eval.agents:
        first, second = (
            task_set(r).score(r.agents[label].make({}).build).regret for r in recipes
        )
        assert np.isclose(first, second).mean() >= 0.75, label
