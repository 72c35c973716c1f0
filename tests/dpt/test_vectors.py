"""`dpt act` and `Policy`, for checkpoints that see contexts or arms' features."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from baselines.errors import InputError
from data_gen.rollout import rollout
from dpt import Policy, commands
from dpt.cli import main
from dpt.model.checkpoint import save_checkpoint
from dpt.predictors.players import player
from tests.helpers import random_model, tiny

PATIENTS = "examples.forms:patients"
LINEAR = {"task.arms": 2, "task.dimension": 2}


def checkpoint(folder, family, settings):
    recipe = tiny(family, settings)
    model = random_model(recipe)
    save_checkpoint(
        model, folder, recipe.settings("data", "model", "train"), {"step": recipe.train.steps}
    )
    return recipe, model


def played(recipe, model):
    """Return a run's transitions, and the policy that the model had at each."""
    rng, problem, steps = np.random.default_rng(0), recipe.eval_problem, []
    agent = player(model)(problem, 1, rng)

    def record(_, step):
        steps.append((step, agent.action_probabilities(step.situation)[0]))

    rollout(recipe.task.sample(1, rng), agent, problem, rng, [record])
    return steps


def shown(step, intercept):
    seen, features = step.situation.observation[0], step.situation.action_features
    state = seen[: len(seen) - intercept].tolist() if seen.ndim else None
    return {"state": state, "features": None if features is None else features[0].tolist()}


def row(step, intercept):
    given = shown(step, intercept)
    cells = {f"context_{i}": x for i, x in enumerate(given["state"] or ())}
    if given["features"]:
        cells |= {f"feature_{i}": z for i, z in enumerate(given["features"][step.action[0]])}
    return {"item": step.action[0], "reward": step.reward[0], **cells}


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("contextual_bandit", LINEAR),
        ("contextual_bandit", LINEAR | {"task.parameters": "hybrid"}),
        (
            "contextual_bandit",
            LINEAR | {"task.parameters": "hybrid", "model.backbone": "hf:gpt2"},
        ),
        (PATIENTS, {}),
    ],
)
def test_the_model_answers_a_log_as_it_did_in_simulation(family, settings, tmp_path):
    *past, (now, expected) = played(*checkpoint(tmp_path, family, settings))
    intercept = family == PATIENTS
    log = pd.DataFrame([row(step, intercept) for step, _ in past])
    advice = commands.act(tmp_path, log, **shown(now, intercept), columns={"arm": "item"})
    assert advice.probabilities["dpt"] == pytest.approx(expected, abs=1e-4)

    policy = Policy(tmp_path, seed=0)
    for step, _ in past:
        policy.act(**shown(step, intercept))
        policy.observe(step.action[0], step.reward[0], **shown(step, intercept))
    advised = advice.probabilities[advice.source]
    assert policy.probabilities(**shown(now, intercept)) == pytest.approx(advised, abs=1e-4)
    assert policy.source == advice.source


def test_beyond_its_training_the_advice_is_the_linear_posterior(tmp_path, capsys):
    checkpoint(tmp_path, "contextual_bandit", LINEAR | {"task.parameters": "disjoint"})
    rng = np.random.default_rng(0)
    x, arm, now = rng.normal(0, 0.7, (30, 2)), np.arange(30) % 2, np.array([-0.5, 1])
    reward = 0.1 * x[:, 1] * arm + rng.normal(0, 0.3, 30)
    frame = pd.DataFrame({"arm": arm, "reward": reward, "age": x[:, 0], "spend": x[:, 1]})
    frame.to_csv(log := tmp_path / "log.csv")
    flags = ["--state=-0.5,1", "--task.columns.context", "age,spend", "--json"]
    main(["act", str(log), "--model", str(tmp_path), *flags])
    found = json.loads(capsys.readouterr().out)

    means, variance = [], 0
    for own in (arm == 0, arm == 1):
        covariance = np.linalg.inv(x[own].T @ x[own] / 0.09 + 2 * np.eye(2))
        means.append(now @ covariance @ x[own].T @ reward[own] / 0.09)
        variance += now @ covariance @ now
    assert found["source"] == "thompson"
    expected = norm.cdf((means[1] - means[0]) / variance**0.5)
    assert found["probabilities"]["1"] == pytest.approx(expected, abs=4 * 0.5 / 2000**0.5)
    louder = frame.assign(reward=10 * reward)
    advice = commands.act(tmp_path, louder, now, columns={"context": "age,spend"})
    assert list(advice.probabilities) == ["lints"]
    assert "times as far as they should" in advice.notes[2]


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e4, -1e6)])
def test_clicks_that_the_prior_cannot_give_are_learned_all_the_same(unit, origin, tmp_path):
    checkpoint(tmp_path, "contextual_bandit", LINEAR | {"task.parameters": "disjoint"})
    policy = Policy(tmp_path, seed=0)
    rng = np.random.default_rng(0)
    regret = np.zeros(2000)
    for request in range(2000):
        context = rng.uniform(-1, 1, 2)
        # Without an intercept, the two arms would seem to cross at zero.
        rates = np.array([0.25, 0.45 + 0.4 * context[0]])
        arm = policy.act(context)
        policy.observe(arm, origin + unit * (rng.random() < rates[arm]), context)
        regret[request] = rates.max() - rates[arm]
    assert policy.source == "lints"
    # Crossing at zero would cost 0.025 a request, and so would always pulling the second arm.
    assert regret[1000:].mean() < 0.01


def test_vectors_that_do_not_fit_are_refused(tmp_path):
    checkpoint(tmp_path, PATIENTS, {})
    policy = Policy(tmp_path)
    for given, cause in [
        ({}, "give the pull's context"),
        ({"state": [1, 2, 3]}, "has 3 numbers, and .* needs 2"),
        ({"state": [1, np.nan]}, "finite numbers"),
        ({"state": [1, 2], "features": [[1]]}, "sees no features"),
    ]:
        with pytest.raises(InputError, match=cause):
            policy.act(**given)


def test_past_its_training_a_model_without_a_prior_hands_over_to_a_regression(tmp_path):
    checkpoint(tmp_path, PATIENTS, {})
    arm = np.arange(60) % 3
    long = pd.DataFrame({"arm": arm, "reward": arm == 1, "context_0": 0, "context_1": 1})
    advice = commands.act(tmp_path, long, [0, 1])
    assert advice.probabilities["lints"] == pytest.approx([0, 1, 0])
    assert "reads no contexts" in advice.notes[2]
