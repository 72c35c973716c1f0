import hashlib
import json
import re

import numpy as np
import pytest
import safetensors.torch
import torch

from baselines.deep.snapshot import take_snapshot
from baselines.errors import InputError
from baselines.protocol import Problem, Spaces
from baselines.registry import AGENTS
from dpt.runtime import resume


def awkward(seed):
    torch.manual_seed(seed)
    model = torch.nn.Sequential(*(torch.nn.Linear(3, 3) for _ in range(3)))
    model[1].weight = model[0].weight
    model[2].weight = torch.nn.Parameter(torch.randn(3, 3).T)
    model.register_buffer("halves", torch.randn(2, dtype=torch.bfloat16))
    model.register_buffer("nothing", torch.zeros(0))
    return model, torch.optim.AdamW(model.parameters())


def step(model, optimizer):
    optimizer.zero_grad()
    model(torch.ones(3)).square().sum().backward()
    optimizer.step()


def test_tied_and_transposed_weights_resume_exactly(tmp_path):
    (model, optimizer), (other, its_optimizer) = awkward(0), awkward(1)
    step(model, optimizer)
    resume.save_state(tmp_path, model, [optimizer], {"step": 1})
    assert resume.restore_state(tmp_path, other, [its_optimizer]) == {"step": 1}
    step(model, optimizer)
    step(other, its_optimizer)
    torch.testing.assert_close(other.state_dict(), model.state_dict(), rtol=0, atol=0)
    with pytest.raises(InputError, match="holds another network"):
        resume.restore_state(tmp_path, torch.nn.Linear(1, 1), [])


def test_earlier_files_open_and_a_later_version_is_refused(tmp_path):
    model, path = torch.nn.Linear(1, 1, bias=False), tmp_path / resume.RESUME
    tensors, progress = {"model/weight": torch.full((1, 1), 7.0)}, json.dumps({"step": 3})
    digest = hashlib.sha256(safetensors.torch.save(tensors) + progress.encode()).hexdigest()
    metadata = {"progress": progress, "sha256": digest}
    for version in ({}, {"format_version": "1"}):
        safetensors.torch.save_file(tensors, path, metadata | version)
        assert resume.restore_state(tmp_path, model, []) == {"step": 3}
    assert model.weight.item() == 7
    resume.write_state(path, tensors, format_version=2)
    with pytest.raises(InputError, match="has format version 2"):
        resume.restore_state(tmp_path, model, [])


def test_the_checksum_is_that_of_stored_learners(tmp_path):
    resume.write_state(path := tmp_path / "file", {"a": torch.ones(2, 1, dtype=torch.bool)})
    with safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
    content = metadata["dpt"].encode() + b"a bool (2, 1)\x01\x01"
    assert metadata["sha256"] == hashlib.sha256(content).hexdigest()


COMMON = """adam.mean adam.square adam.steps fits steps target weights replay.action replay.age
replay.continues replay.mask replay.observation replay.reward replay.rows replay.usable
replay.written"""
COUNTS = "novelty.counts novelty.keys novelty.mixer"
ALPHABET = "novelty.alphabet.neighbours novelty.alphabet.positions"
KEYS = {
    "dqn": "",
    "count_dqn": COUNTS,
    "simhash_dqn": f"{COUNTS} novelty.offsets novelty.planes",
    "pseudo_count_dqn": f"{ALPHABET} novelty.counts novelty.totals",
    "prediction_gain_dqn": f"{ALPHABET} novelty.squares novelty.updates novelty.weights",
    "bootstrapped_dqn": "followed frozen",
    "bayesian_dqn": "drawn mean root",
}


@pytest.mark.parametrize("agent", KEYS)
def test_a_saved_learner_keeps_its_keys(agent):
    problem = Problem(Spaces((2,), 3, 5, "vector"), 5, None)
    learner = AGENTS[agent]().build(problem, 1, np.random.default_rng(0))
    # A list's parts are numbered.
    keys = {re.sub(r"\.\d+$", "", key) for key in take_snapshot(learner)}
    assert keys == {f"learner.{key}" for key in f"{COMMON} {KEYS[agent]}".split()}
