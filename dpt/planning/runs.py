"""An explorer's own runs, and the batches that it learns from."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from baselines.protocol import Problem, Transition
from baselines.tally import CERTAIN, Tally
from data_gen.history import History
from data_gen.io.share import Share
from data_gen.rollout import rollout
from data_gen.tasks.base import Tasks
from dpt.networks.inputs import Evidence
from dpt.networks.pretrained import StoredModel
from dpt.networks.tensors import evidence, tensor
from dpt.planning.agent import ExplorerAgent
from dpt.planning.truth import Truth, TruthLoss
from dpt.training.sources import Source
from dpt.training.trainer import Setup

# A training run's bonus weight is log-uniform, within this factor of the usual one.
BONUS_SPREAD = 3.0
# In a training run, the network reads the tally only so many times.
READINGS = 7
# The share of prefixes whose length is log-uniform. The others' is uniform.
EARLY_SHARE = 0.6

Rows = Int[np.ndarray, " row"]


class Runs(NamedTuple):
    """With normalised rewards, and without the idle steps after an episode has ended."""

    problem: Problem
    history: History
    terminated: Bool[np.ndarray, "task step"]
    lengths: Int[np.ndarray, " task"]
    exact: Truth | None
    # Whether the tasks come from a finite pool, which the network could learn by heart.
    pooled: bool

    def tally(self, rows: Rows, lengths: Rows) -> Tally:
        history = History(*(column[rows, : lengths.max()] for column in self.history))
        tally = history.tally(lengths, self.problem.spaces)
        if self.problem.ends_early:
            seen = np.arange(lengths.max()) < lengths[:, None]
            row, time = np.nonzero(self.terminated[rows, : lengths.max()] & seen)
            tally.counts[row, history.next_state[row, time]] = CERTAIN
        return tally

    def prefixes(self, count: int, rng: np.random.Generator) -> tuple[Rows, Tally]:
        rows = rng.integers(len(self.lengths), size=count)
        # Beliefs change fastest early on, and most of a run is spent late.
        is_early = rng.random(count) < EARLY_SHARE
        share = rng.random(count)
        whole = self.lengths[rows]
        early = 3 * (1 + whole / 3) ** share - 3
        lengths = np.where(is_early, early, whole * share).astype(int)
        return rows, self.tally(rows, lengths)

    def truth(self, rows: Rows, seen: Tally) -> Truth:
        """Without tables, the rest of each run shows what its task is like."""
        if self.exact:
            return Truth(*(column[rows] for column in self.exact))
        whole = self.tally(rows, self.lengths[rows])
        return Truth.observed(Tally(*map(np.subtract, whole, seen)))


class Batch(NamedTuple):
    seen: Evidence
    # The network's second argument.
    told: Float[Tensor, " row *fact"]
    truth: Truth
    weight: float = 1.0

    @classmethod
    def of(cls, tally: Tally, told: np.ndarray, truth: Truth, device: torch.device) -> Self:
        labels = Truth(*(tensor(column, device) for column in truth))
        return cls(evidence(tally, device), tensor(told, device), labels)

    @property
    def rows(self) -> int:
        return len(self.told)

    def take(self, share: Share) -> Self:
        seen = Evidence(*(column[share.rows] for column in self.seen))
        told = self.told[share.rows]
        truth = Truth(*(column[share.rows] for column in self.truth))
        return type(self)(seen, told, truth, weight=len(told) / self.rows)


def draw_bonuses(count: int, rng: np.random.Generator) -> Float[np.ndarray, " task"]:
    return BONUS_SPREAD ** rng.uniform(-1, 1, count)


def play(tasks: Tasks, agent: ExplorerAgent, rng: np.random.Generator) -> Runs:
    problem = agent.problem
    count = len(tasks)
    tables = tasks.tables()
    history = History.blank(count, problem.spaces, problem.steps)
    terminated = np.zeros(history.action.shape, bool)
    lengths = np.zeros(count, int)

    def record(time: int, transition: Transition) -> None:
        rows = np.flatnonzero(transition.situation.active)
        reward = agent.normalise(transition.reward)
        arrival = transition.next_observation
        step = transition.situation.observation, transition.action, reward, arrival
        at = rows, lengths[rows]
        for column, values in zip(history, step, strict=True):
            column[at] = values[rows]
        terminated[at] = transition.terminated[rows]
        lengths[rows] += 1

    rollout(tasks, agent, problem, rng, [record])
    exact = None
    if tables:
        exact = Truth.exact(tables, agent.origin, agent.unit, problem.ends_early)
    return Runs(problem, history, terminated, lengths, exact, tasks.cluster is not None)


def predicting(
    source: Source, model: StoredModel, loss: TruthLoss, finish: Callable[[], None]
) -> Setup:
    context = attrgetter("seen", "told")
    label = attrgetter("seen", "truth")
    return Setup(source, model, loss, context, label, model, finish)
