"""The processes that torchrun started together. A process on its own is a group of one."""

import atexit
import os
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

from data_gen.io.share import WHOLE, Share

T = TypeVar("T")
# The others wait while the lead validates, or while one generates its last shard.
PATIENCE = timedelta(days=1)


def exists() -> bool:
    return Share.from_torchrun() is not None


def share() -> Share:
    return Share.from_torchrun() or WHOLE


def on_this_machine() -> Share:
    if not exists():
        return WHOLE
    return Share(int(os.environ["LOCAL_RANK"]), int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


@cache
def join() -> Any:
    """Return `torch.distributed`, connected. NCCL needs a GPU for each process."""
    import torch

    has_gpus = torch.cuda.device_count() >= on_this_machine().count
    backend = "cpu:gloo,cuda:nccl" if has_gpus else "gloo"
    torch.distributed.init_process_group(backend, timeout=PATIENCE)
    atexit.register(torch.distributed.destroy_process_group)
    return torch.distributed


def total(*values: float) -> list[float]:
    """Sum each value over the processes, which wait here for the slowest."""
    if not exists():
        return list(values)
    import torch

    sums = torch.tensor(values, dtype=torch.float64)
    join().all_reduce(sums)
    return sums.tolist()


def sum_gradients(weights: list[Any]) -> None:
    if exists():
        import torch

        gradients = [weight.grad for weight in weights if weight.grad is not None]
        join().all_reduce(flat := torch.cat([gradient.flatten() for gradient in gradients]))
        for gradient, part in zip(
            gradients, flat.split([g.numel() for g in gradients]), strict=True
        ):
            gradient.copy_(part.view_as(gradient))


def wait() -> None:
    total(0)


def gather(own: list[T]) -> list[T]:
    """Undo `share().of`: give every process all the items, in their order."""
    if not exists():
        return own
    parts: list[Any] = [None] * share().count
    join().all_gather_object(parts, own)
    return [parts[i % len(parts)][i // len(parts)] for i in range(sum(map(len, parts)))]
