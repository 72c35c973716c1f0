"""The sample of a family's training tasks that stands for its prior."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from baselines.errors import InputError
from baselines.priors.sampled import Batch, Candidates, candidates_of
from baselines.protocol import Problem
from data_gen.gym.family import Environments
from data_gen.gym.table import TableTasks
from data_gen.io import own_modules
from data_gen.seeding import block_sizes, stream
from data_gen.tasks.base import Family, Tasks
from data_gen.tasks.listed import ListedMDPs
from data_gen.tasks.tabular import TabularTasks

MOST_TASKS = 30_000
FEWEST_TASKS = 200
# Each of these is made, and its table checked by playing it.
MOST_ENVIRONMENTS = 4000
# In all the sample's tables together, at four bytes each.
MOST_VALUES = 64_000_000
BATCHES = 8

# The latest sample, by what decides it: every agent and block in a process shares one.
_latest: dict[tuple[object, ...], tuple[Family, Candidates]] = {}


def with_sample(family: Family, length: int | None, seed: int) -> Problem:
    """Return the family's problem, for agents that may ask for a sample of its tasks."""
    return replace(family.problem(length), sample=TrainingSample(family, seed))


@dataclass(frozen=True)
class TrainingSample:
    family: Family
    seed: int

    def size(self) -> int:
        return self._size

    def candidates(self) -> Candidates:
        family = self.family
        problem = self.family.problem()
        size = self.size()
        # The user's code and files may have changed since an earlier command.
        content = family.facts().get("fingerprint") if family.external else None
        key = (repr(family), content, own_modules.current().name, self.seed, size)
        if key not in _latest:
            _latest.clear()
            rng = stream(self.seed, "train", "prior")
            counts = block_sizes(size, size // BATCHES)
            batches = (self._batch(family.sample_split("train", n, rng)) for n in counts)
            candidates = candidates_of(
                batches,
                problem.spaces.horizon,
                problem.binary_rewards,
                problem.reward_origin,
                problem.reward_span,
            )
            # A repr may be an address, which no other family gets while this one is kept.
            _latest[key] = family, candidates
        return _latest[key][1]

    @cached_property
    def _size(self) -> int:
        family = self.family
        spaces = self.family.problem().spaces
        each = spaces.states * spaces.actions * (3 * spaces.states + (spaces.horizon or 1))
        most = MOST_ENVIRONMENTS if isinstance(family, Environments) else MOST_TASKS
        if family.external and family.facts().get("single_task"):
            raise InputError("there is one task, so a sample of it would give the answer away")
        if (size := min(most, MOST_VALUES // each // 100 * 100)) < FEWEST_TASKS:
            raise InputError(f"tasks with {spaces} are too large to hold a sample of them")
        self._batch(family.sample_split("train", 2, stream(self.seed, "train", "prior")))
        return size

    def _batch(self, tasks: Tasks) -> Batch:
        if (tables := tasks.tables()) is None:
            raise InputError("it needs a written prior, or tasks that can be listed as tables")
        moves, rewards, variances = tables
        means = rewards[..., None]
        variances = variances[..., None]
        # A terminal state leads to itself and pays nothing, but so may a trap that goes on.
        stays = np.einsum("tsas->tsa", moves) > 1 - 1e-5
        ends = (stays & (rewards == 0)).all(axis=-1)
        goes_on = np.ones_like(ends)
        # Where the next state decides the reward, the two are one piece of evidence.
        if isinstance(tasks, TableTasks):
            means, variances = _given_arrival(tasks)
            ends = tasks.dynamics.terminal[tasks.which]
            goes_on = ~ends
        elif isinstance(tasks, ListedMDPs):
            paid = tasks.listing.paid
            terminal = tasks.listing.terminal
            ends, goes_on = (ends, goes_on) if terminal is None else (terminal, ~terminal)
            if paid is not None:
                noise = tasks.rewards.deviations
                means, variances = np.broadcast_arrays(
                    paid, 0.0 if noise is None else noise[..., None] ** 2
                )
        elif isinstance(tasks, TabularTasks) and tasks.payout is not None:
            noise = replace(tasks, payout=None).tables().variances[..., None]
            means, variances = np.broadcast_arrays(means * tasks.payout, noise)
        return Batch(tables, means, variances, np.stack([goes_on, ends], axis=1))


def _given_arrival(tasks: TableTasks) -> tuple[np.ndarray, np.ndarray]:
    """Return the reward's mean and variance, given the state, the action and the next state."""
    chance, successor, reward, terminal, _ = tasks.dynamics
    arrival = (*np.indices(chance.shape)[:3], successor)

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((*chance.shape[:3], terminal.shape[1]))
        np.add.at(sums, arrival, values)
        return sums

    share = chance / np.maximum(total(chance)[arrival], 1e-300)
    means = total(share * reward)
    return means[tasks.which], total(share * (reward - means[arrival]) ** 2)[tasks.which]
