"""One step's gradient, summed over processes and over as many passes as memory needs."""

import math
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from baselines.errors import InputError
from data_gen.io.share import Share
from dpt.runtime import distributed, memory
from dpt.training.objective import Loss, Objective, total

# The backward pass needs about as much again as the forward pass kept.
HEADROOM = 2.5


class Gradients:
    """Every process draws the same batch and takes its own rows, so their number is free."""

    def __init__(self, objective: Objective, device: torch.device, step: int) -> None:
        own, self.learner = distributed.share(), objective.learner
        if own.count > objective.rows:
            raise InputError(
                f"{own.count} processes cannot share batches of {objective.rows} rows; "
                f"raise {objective.section}.batch_size"
            )
        self.module: Any = _Step(objective)
        rows, per_row = objective.rows // own.count, HEADROOM * _bytes_per_row(objective, step)
        free = (
            torch.cuda.mem_get_info(device)[0]
            if device.type == "cuda"
            else memory.free_memory()
        )
        if per_row > free:
            raise InputError(
                f"even one history needs about {per_row / 1e9:,.1f} GB to train on, and "
                f"{free / 1e9:,.1f} GB is free; shorten it, or shrink the model"
            )
        self.shares = own.split(math.ceil(rows / (free // max(per_row, 1))))
        if distributed.exists():
            distributed.join()
            unused = any(p.grad is None for p in self.learner.parameters() if p.requires_grad)
            self.module = DistributedDataParallel(
                self.module, broadcast_buffers=False, find_unused_parameters=unused
            )

    def __call__(self, step: int) -> Loss:
        """Set the parameters' gradients. Returns this process's part of the loss."""
        self.learner.zero_grad()
        losses = []
        for share in self.shares:
            waits = distributed.exists() and share != self.shares[-1]
            with self.module.no_sync() if waits else nullcontext():
                loss = self.module(step, share)
                # DDP takes the mean over processes.
                (distributed.share().count * loss.value).backward()
            losses.append(loss)
        with torch.no_grad():
            return total(losses)


class _Step(nn.Module):
    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self.learner, self.objective = objective.learner, objective

    def forward(self, step: int, share: Share) -> Loss:
        return self.objective.loss(step, share)


def _bytes_per_row(objective: Objective, step: int) -> int:
    """Measure what a pass over one row keeps for its gradient."""
    kept: dict[int, int] = {}
    weights = {p.untyped_storage().data_ptr() for p in objective.learner.parameters()}

    def note(tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        kept[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        loss = objective.loss(step, Share(0, objective.rows))
    loss.value.backward()
    return sum(size for address, size in kept.items() if address not in weights)
