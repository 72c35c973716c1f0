"""Everything that a deep learner has learned or stored, as named arrays."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch

from baselines.deep.learner import DeepLearner


def take_snapshot(learner: DeepLearner) -> dict[str, np.ndarray]:
    """The arrays may share memory with the learner."""
    return {
        name: part.detach().cpu().numpy() if isinstance(part, torch.Tensor) else part
        for name, part in _arrays(learner, "learner")
    }


@torch.no_grad()
def restore_snapshot(learner: DeepLearner, snapshot: Mapping[str, np.ndarray]) -> None:
    """Write into the arrays of a learner that was built with the same settings."""
    for name, part in _arrays(learner, "learner"):
        if isinstance(part, torch.Tensor):
            part.copy_(torch.from_numpy(snapshot[name]))
        else:
            part[...] = snapshot[name]


def _arrays(thing: object, name: str) -> Iterator[tuple[str, np.ndarray | torch.Tensor]]:
    """A learner keeps its state only in arrays. Private attributes are views of others."""
    if isinstance(thing, np.ndarray | torch.Tensor):
        yield name, thing
    elif isinstance(thing, list):
        for index, part in enumerate(thing):
            yield from _arrays(part, f"{name}.{index}")
    elif type(thing).__module__.startswith(__package__):
        for key, part in vars(thing).items():
            if not key.startswith("_"):
                yield from _arrays(part, f"{name}.{key}")
