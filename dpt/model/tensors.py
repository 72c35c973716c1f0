"""From NumPy to the model's device."""

import numpy as np
import torch

from baselines.errors import InputError
from baselines.tally import Tally
from data_gen.history import History
from dpt.model.inputs import Totals, Transitions


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no GPU")
    use_gpu = name != "cpu" and torch.cuda.is_available()
    return torch.device("cuda" if use_gpu else "cpu")


def tensor(values: np.ndarray, device: torch.device) -> torch.Tensor:
    dtype = np.float32 if values.dtype.kind == "f" else np.int64
    return torch.from_numpy(values.astype(dtype)).to(device)


def transitions(history: History, steps: int, device: torch.device) -> Transitions:
    return Transitions(*(tensor(column[:, :steps], device) for column in history))


def totals(tally: Tally, device: torch.device) -> Totals:
    arrays = tally.counts, tally.reward_sums, tally.next_counts
    return Totals(*(tensor(array, device) for array in arrays))
