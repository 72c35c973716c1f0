"""Everything that a deep learner has learned or stored, as named arrays.

The names are its attributes', so renaming one changes the format of saved learners.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import torch

from baselines.deep.learner import DeepLearner


def take_snapshot(learner: DeepLearner) -> dict[str, torch.Tensor]:
    """The tensors may share memory with the learner."""
    return {name: part.cpu() for name, part in _arrays(learner, "learner")}


def restore_snapshot(learner: DeepLearner, snapshot: Mapping[str, torch.Tensor]) -> None:
    """Write into the arrays of a learner that was built with the same settings."""
    for name, part in _arrays(learner, "learner"):
        part.copy_(snapshot[name])


def _arrays(thing: object, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    """A learner keeps its state only in arrays. Private attributes are views of others."""
    if isinstance(thing, np.ndarray | torch.Tensor):
        yield name, torch.as_tensor(thing).detach()
    elif isinstance(thing, list):
        for index, part in enumerate(thing):
            yield from _arrays(part, f"{name}.{index}")
    elif type(thing).__module__.startswith(__package__):
        for key, part in vars(thing).items():
            if not key.startswith("_"):
                yield from _arrays(part, f"{name}.{key}")
