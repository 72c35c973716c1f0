from functools import partial

import numpy as np
import pytest
import torch

from data_gen.history import History
from data_gen.rollout import rollout
from dpt.model import tensors
from dpt.model.agent import ModelAgent
from dpt.model.checkpoint import load_model, new_model, save_checkpoint
from dpt.model.inputs import Queries, Totals
from tests.helpers import random_model, tiny

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
TASKS = 3


def act(model, recipe):
    """Return the agent's history, and the probabilities it gave along the way."""
    problem, rng, policy = recipe.eval_problem, np.random.default_rng(0), []
    agent = ModelAgent(model, problem, TASKS, rng)
    history = History.blank(TASKS, problem.spaces, problem.steps)
    recorders = [
        history.record,
        lambda _, t: policy.append(agent.action_probabilities(t.situation)),
    ]
    rollout(recipe.task.sample(TASKS, rng), agent, problem, rng, recorders)
    return history, np.stack(policy, axis=1)


@torch.no_grad()
def replay(model, history):
    """Return the same probabilities, from uncached passes like those of training."""
    spaces, to = model.config.get_spaces(), partial(tensors.tensor, device=model.device)
    steps = history.state.shape[1]
    lengths = np.tile(np.arange(0, steps, spaces.period), (TASKS, 1))
    shape = (*lengths.shape, spaces.period)
    queries = Queries(
        to(history.state.reshape(shape)), to(history.action.reshape(shape)), to(lengths)
    )
    if model.is_tally:
        episodes = [
            model(
                tensors.totals(history.tally(lengths[:, e], spaces), model.device),
                Queries(*(part[:, [e]] for part in queries[:3])),
            )
            for e in range(shape[1])
        ]
        logits = torch.cat(episodes, dim=1)
    else:
        logits = model(tensors.transitions(history, steps, model.device), queries)
    return logits.softmax(dim=-1).flatten(1, 2).cpu().numpy()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["gaussian_bandit", "river", "four_codes"])
@pytest.mark.parametrize("encoding", ["tally", "transitions"])
@pytest.mark.parametrize(("context_layers", "xi"), [(0, True), (2, True), (1, False)])
def test_cached_acting_equals_the_training_pass(device, family, encoding, context_layers, xi):
    # Acting cannot see the future, so this also shows that training does not.
    settings = {"encoding": encoding, "context_layers": context_layers, "xi": xi}
    recipe = tiny(family, {f"model.{key}": value for key, value in settings.items()})
    history, policy = act(random_model(recipe, device), recipe)
    assert policy.std() > 0.005
    np.testing.assert_allclose(policy, replay(random_model(recipe), history), atol=1e-4)


@pytest.mark.parametrize("encoding", ["tally", "transitions"])
@pytest.mark.parametrize("xi", [True, False])
def test_earlier_choices_matter_only_with_xi(encoding, xi):
    recipe = tiny("river", {"model.encoding": encoding, "model.xi": xi, "eval.episodes": 1})
    model = random_model(recipe)
    history, policy = act(model, recipe)
    flipped = replay(model, history._replace(action=1 - history.action))
    assert np.allclose(flipped, policy, atol=1e-5) != xi


def test_tally_is_equivariant_and_takes_any_number_of_arms():
    model, generator = random_model(tiny("bernoulli_bandit")), torch.Generator().manual_seed(0)
    counts = torch.randint(20, (1, 1, 9), generator=generator).float()
    totals = Totals(counts, counts * torch.rand(9, generator=generator), counts[..., None])
    zero = torch.zeros(1, 1, 1, dtype=torch.long)
    queries, order = Queries(zero, zero, zero[0]), torch.randperm(9, generator=generator)
    shuffled = Totals(*(part[:, :, order] for part in totals))
    torch.testing.assert_close(model(shuffled, queries), model(totals, queries)[..., order])


@pytest.mark.parametrize("family", ["gaussian_bandit", "river"])
def test_a_saved_model_acts_the_same(family, tmp_path):
    recipe = tiny(family)
    model = random_model(recipe)
    save_checkpoint(model, tmp_path, recipe.settings("model"), {"step": 0})
    loaded = act(load_model(tmp_path), recipe)[1]
    np.testing.assert_allclose(loaded, act(model, recipe)[1], atol=1e-6)


def test_an_untrained_model_is_uniform():
    recipe = tiny("gaussian_bandit")
    assert act(new_model(recipe), recipe)[1] == pytest.approx(0.2)
