"""Splitting a step's batches among the processes, and into as many passes as memory needs."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from baselines.errors import InputError
from data_gen.io.share import WHOLE, Share
from dpt.runtime import distributed, memory
from dpt.runtime.devices import forked_generators

# The backward pass needs about as much again as the forward pass kept.
HEADROOM = 2.5


class Passes:
    """Every process draws the same batch and takes its own rows, so their number is free."""

    def __init__(self, evaluate: Callable[[Any], Tensor], network: nn.Module) -> None:
        self.evaluate = evaluate
        self.network = network
        self.most_rows = 0

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def __call__(self, batches: Sequence[Any]) -> Iterator[Any]:
        """A batch with `rows` can be split: its `take(share)` has that share of its weight."""
        if not all(hasattr(batch, "rows") for batch in batches):
            yield from batches
            return
        own = distributed.share()
        self.most_rows = self.most_rows or min(map(self._rows_that_fit, batches))
        for batch in batches:
            if own.count > batch.rows:
                raise InputError(
                    f"{own.count} processes cannot share batches of {batch.rows} rows; "
                    "raise the batch_size"
                )
            own_rows = batch.rows // own.count
            passes = math.ceil(own_rows / self.most_rows)
            for share in own.split(passes):
                yield batch if share == WHOLE else batch.take(share)

    def bytes_per_row(self, batch: Any) -> float:
        """Measure what a pass over one row keeps for its gradient."""
        kept: dict[int, int] = {}
        weights = {p.untyped_storage().data_ptr() for p in self.network.parameters()}

        def note(tensor: Tensor) -> Tensor:
            storage = tensor.untyped_storage()
            kept[storage.data_ptr()] = storage.nbytes()
            return tensor.detach()

        # The measurement must not use up the random numbers of a step.
        with (
            forked_generators(self.device),
            torch.autograd.graph.saved_tensors_hooks(note, lambda x: x),
        ):
            self.evaluate(batch.take(Share(0, batch.rows)))
        return HEADROOM * sum(size for at, size in kept.items() if at not in weights)

    def _rows_that_fit(self, batch: Any) -> int:
        needed = self.bytes_per_row(batch)
        free = (
            torch.cuda.mem_get_info(self.device)[0]
            if self.device.type == "cuda"
            else memory.free_memory()
        )
        memory.require(needed, "even one history", "shorten it, or shrink the model", free)
        return int(free // max(needed, 1))
