"""From NumPy to the model's device."""

import numpy as np
import torch

from baselines.protocol import Problem
from baselines.tally import CERTAIN, Tally
from data_gen.history import History
from dpt.networks.inputs import Evidence, Queries, Totals, Transitions


def episodes_left(problem: Problem, steps_taken: np.ndarray | int) -> np.ndarray:
    """Past the end of the run, every episode is taken for the last."""
    return np.maximum((problem.steps - steps_taken) / problem.spaces.period, 1.0)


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
    return Totals(counts, rewards, successors, budget, problem.spaces.period)


def evidence(tally: Tally, device: torch.device) -> Evidence:
    terminal = tally.counts >= CERTAIN
    means = tally.mean_rewards()
    variances = (tally.reward_squares / np.maximum(tally.counts, 1) - means**2).clip(0)
    arrays = tally.counts * ~terminal, means, np.sqrt(variances), tally.next_counts
    counts, rewards, deviations, successors = (tensor(array, device) for array in arrays)
    successors[ended := torch.from_numpy(terminal).to(device)] = 0
    return Evidence(counts, rewards, deviations, successors, ended)
