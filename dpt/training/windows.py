"""Training data a window at a time, from disk or fresh, so that memory stays bounded.

The seed and the step decide the window, so a run resumes anywhere, with any processes.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from data_gen.collect import Columns
from data_gen.datasets.reading import Examples, load_examples, shard_sizes
from data_gen.datasets.writing import SHARD_TASKS, collect_shard, held_out
from data_gen.io.defaults import MEMORY
from data_gen.io.parallel import in_parallel
from data_gen.seeding import block_sizes, stream
from dpt.config.recipe import Recipe
from dpt.config.settings import PretrainSettings
from dpt.runtime import distributed
from dpt.runtime.memory import held_bytes

# Each collector's name and histories.
Shard = list[tuple[str, Columns]]


class Windows(ABC):
    """A window serves until as many histories have been drawn from it as it holds."""

    steps: int

    def __init__(self, validation: Examples, settings: PretrainSettings) -> None:
        self.validation = validation
        per_task = held_bytes(validation) / len(validation.context_lengths)
        self.capacity = max(int(1e9 * (settings.memory or MEMORY) / per_task), 1)
        self._held: dict[int, Examples] = {}

    def at(self, step: int) -> Examples:
        if (number := step // self.steps) not in self._held:
            self._held.clear()
            self._held[number] = self.load(number)
        return self._held[number]

    @abstractmethod
    def load(self, number: int) -> Examples: ...


class StoredWindows(Windows):
    """Each pass over the data deals its shards into windows anew."""

    def __init__(self, folder: Path, settings: PretrainSettings, seed: int) -> None:
        super().__init__(load_examples(folder, "validation"), settings)
        self.seed = seed
        sizes = list(shard_sizes(folder, "train").values())
        self.folder = folder
        self.shards = len(sizes)
        tasks = sum(sizes)
        shards_per_window = max(self.capacity // sizes[0], 1)
        # The windows in one pass over the data.
        self.count = math.ceil(self.shards / shards_per_window)
        self.steps = math.ceil(tasks / self.count / settings.batch_size)
        if tasks <= self.capacity or self.shards == 1:
            self.count = 1
            self.steps = settings.steps + 1

    def load(self, number: int) -> Examples:
        epoch, place = divmod(number, self.count)
        order = stream(self.seed, "train", "shards", epoch).permutation(self.shards)
        return load_examples(
            self.folder, "train", sorted(np.array_split(order, self.count)[place])
        )


class FreshWindows(Windows):
    """Every window has new tasks, which the processes collect together."""

    def __init__(
        self,
        collect: Callable[..., Shard],
        tasks: int,
        settings: PretrainSettings,
        workers: int | None,
    ) -> None:
        self.collect = collect
        self.workers = workers
        validation = self.collect("validation", 0, held_out(tasks))
        super().__init__(_joined([validation]), settings)
        self.sizes = block_sizes(min(tasks, self.capacity), SHARD_TASKS)
        self.steps = math.ceil(sum(self.sizes) / settings.batch_size)

    def load(self, number: int) -> Examples:
        numbered = enumerate(self.sizes, start=number * len(self.sizes))
        jobs = distributed.share().of(
            [partial(self.collect, "train", *shard) for shard in numbered]
        )
        return _joined(distributed.gather(list(in_parallel(jobs, self.workers, None))))


def open_windows(recipe: Recipe, data: Path | None) -> Windows:
    """Without a stored dataset, new tasks are collected all through training."""
    if data:
        return StoredWindows(data, recipe.train, recipe.seed)
    collect = partial(collect_shard, recipe.source(), recipe.seed)
    return FreshWindows(collect, recipe.data.tasks, recipe.train, recipe.workers)


def _joined(shards: list[Shard]) -> Examples:
    parts = [columns for shard in shards for _, columns in shard]
    # Popping frees each column as it is copied.
    columns = {name: np.concatenate([p.pop(name) for p in parts]) for name in list(parts[0])}
    return Examples.from_columns(columns)
