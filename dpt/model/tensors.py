"""From NumPy to the model's device."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from baselines.errors import InputError
from baselines.protocol import Problem
from baselines.tally import Tally
from data_gen.history import History
from dpt.model.inputs import Queries, Totals, Transitions


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no GPU")
    use_gpu = name != "cpu" and torch.cuda.is_available()
    return torch.device("cuda" if use_gpu else "cpu")


def describe_device(device: torch.device) -> str:
    threads = f"{torch.get_num_threads()} CPU threads"
    return torch.cuda.get_device_name(device) if device.type == "cuda" else threads


@contextmanager
def deterministic() -> Iterator[None]:
    """Forbid kernels that add in a varying order, so that a resumed run is exact."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    flags: Any = torch.utils.deterministic
    before = torch.are_deterministic_algorithms_enabled(), flags.fill_uninitialized_memory
    torch.use_deterministic_algorithms(True)
    flags.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before[0])
        flags.fill_uninitialized_memory = before[1]


def tensor(values: np.ndarray, device: torch.device) -> torch.Tensor:
    is_image = values.dtype == np.uint8 and values.ndim > 4
    dtype = np.float32 if values.dtype.kind == "f" or is_image else np.int64
    return torch.from_numpy(values.astype(dtype)).to(device)


def transitions(
    history: History, steps: int, device: torch.device, features: np.ndarray | None = None
) -> Transitions:
    columns = history if features is None else (*history, features)
    return Transitions(*(tensor(column[:, :steps], device) for column in columns))


def queries(
    episodes: History,
    context_lengths: np.ndarray,
    left: np.ndarray,
    device: torch.device,
    features: np.ndarray | None = None,
) -> Queries:
    """The columns of `episodes` are indexed by task, episode and step."""
    columns = episodes.state, episodes.action, context_lengths, left, episodes.reward, features
    return Queries(*(tensor(column, device) for column in columns if column is not None))


def totals(tally: Tally, problem: Problem, device: torch.device) -> Totals:
    left = episodes_left(problem, tally.counts.sum(axis=(1, 2)))
    arrays = tally.counts, tally.reward_sums, tally.next_counts, left
    counts, rewards, successors, budget = (tensor(array, device) for array in arrays)
    return Totals(
        counts, rewards, successors, budget, problem.spaces.period, problem.max_reward
    )


def episodes_left(problem: Problem, steps_taken: np.ndarray) -> np.ndarray:
    """Past the end of the run, every episode is taken for the last."""
    return np.maximum((problem.steps - steps_taken) / problem.spaces.period, 1.0)
