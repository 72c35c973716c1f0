"""What an acting model remembers of its past, and how it reads them."""

from collections import deque

import numpy as np
from jaxtyping import Float, Int

from baselines.protocol import Problem
from baselines.tally import Tally
from data_gen.history import History
from dpt.networks import tensors
from dpt.networks.distinct import without_repeats
from dpt.networks.transformer import DecisionPretrainedTransformer, Memory

# An episode, and the features of the actions that it took, if the model reads any.
Episode = tuple[History, Float[np.ndarray, "task step feature"]]
# The model's memory, and how much of it each task has filled.
Reading = tuple[Memory, Int[np.ndarray, "task 1"]]


class TallyContext:
    def __init__(
        self, model: DecisionPretrainedTransformer, problem: Problem, tasks: int
    ) -> None:
        spaces = problem.spaces
        self.model = model
        self.problem = problem
        self.tally = Tally.empty(tasks, spaces.states, spaces.actions)
        self.memory = model.new_memory(spaces.states * spaces.actions + spaces.period)
        self.lengths = np.zeros((tasks, 1), int)

    def add(self, episode: Episode) -> None:
        history, _ = episode
        self.tally.add(*history, where=np.ones(history.action.shape, bool))
        self.lengths += history.action.shape[1]

    def read(self) -> Reading:
        totals = tensors.totals(self.tally, self.problem, self.model.device)
        self.model.read(totals, self.memory)
        return self.memory, self.lengths


class TransitionContext:
    """New episodes extend the cache, unless a window or dropping repeats rearranges it."""

    def __init__(
        self,
        model: DecisionPretrainedTransformer,
        problem: Problem,
        empty: Episode,
        window: int | None,
    ) -> None:
        self.model = model
        self.spaces = problem.spaces
        self.empty = empty
        self.extends = window is None and not model.settings.distinct
        self.episodes: deque[Episode] = deque(maxlen=window)
        self.memory = model.new_memory(problem.steps + problem.spaces.period)

    def add(self, episode: Episode) -> None:
        self.episodes.append(episode)

    def read(self) -> Reading:
        histories, features = zip(self.empty, *self.episodes, strict=True)
        history = History(*(np.concatenate(c, axis=1) for c in zip(*histories, strict=True)))
        tasks, steps = history.action.shape
        lengths = np.full((tasks, 1), steps)
        if self.model.settings.distinct:
            history, lengths = without_repeats(history, lengths, self.spaces)
        if self.extends:
            lengths += self.memory.length
            self.episodes.clear()
        else:
            self.memory = self.model.new_memory(lengths.max() + self.spaces.period)
        taken = np.concatenate(features, axis=1) if self.model.config.reads_features else None
        context = tensors.transitions(history, steps, self.model.device, taken)
        self.model.read(context, self.memory)
        return self.memory, lengths


class StepContext:
    """Takes one step at a time, and keeps it in the tasks where it is no repeat.

    Without context layers a token depends on no other, so it can go in any free place.
    """

    def __init__(
        self, model: DecisionPretrainedTransformer, problem: Problem, empty: Episode
    ) -> None:
        spaces = problem.spaces
        tasks = len(empty[0].action)
        self.model = model
        self.rows = np.arange(tasks)
        self.unread = [empty[0]]
        self.tried = np.zeros((tasks, spaces.states, spaces.actions), bool)
        self.lengths = np.zeros(tasks, int)
        self.memory = model.new_memory(spaces.states * spaces.actions + 1)

    def add(self, steps: Episode) -> None:
        history, _ = steps
        for time in range(history.action.shape[1]):
            self.unread.append(History(*(column[:, [time]] for column in history)))

    def read(self) -> Reading:
        for step in self.unread:
            self.model.read(tensors.transitions(step, 1, self.model.device), self.memory)
            if step.action.size:
                for cache in self.memory.query_caches:
                    cache.move_latest(tensors.tensor(self.lengths, self.model.device))
                pair = self.rows, step.state[:, 0], step.action[:, 0]
                self.lengths += ~self.tried[pair]
                self.tried[pair] = True
                self.memory.length = self.lengths.max()
        self.unread.clear()
        return self.memory, self.lengths[:, None]
