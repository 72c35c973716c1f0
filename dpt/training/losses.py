"""Supervised losses. The user's own, `train.loss`, is a function like these."""

from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor

from baselines.errors import InputError
from data_gen.io.own_code import blaming, resolve
from dpt.runtime.devices import seeded

Rows = Float[Tensor, "query action"]
# From the network's outputs and their targets to one number, a mean over the queries.
Loss = Callable[[Rows, Rows], Tensor]


def cross_entropy(logits: Rows, target: Rows) -> Tensor:
    """The mean of −Σ target · log softmax(logits)."""
    return -(target * logits.log_softmax(dim=-1)).sum(dim=-1).mean()


def squared_error(outputs: Rows, target: Rows) -> Tensor:
    """The mean of Σ (output − target)². A target of NaN is unknown, and is left out."""
    errors = (outputs - target.nan_to_num()) ** 2
    return errors.masked_fill(target.isnan(), 0).sum(dim=-1).mean()


def own_loss(path: str) -> Loss:
    function = resolve(path)

    def checked(outputs: Rows, target: Rows) -> Tensor:
        with blaming(path):
            value = function(outputs, target)
        is_number = isinstance(value, Tensor) and value.ndim == 0
        if not is_number or (outputs.requires_grad and not value.requires_grad):
            raise InputError(
                f"{path} must return one number, as a tensor made from its first argument"
            )
        return value

    return checked


def probe_loss(path: str, actions: int) -> Tensor:
    """Return the user's loss on fixed numbers, which shows a fault or a later change in it."""
    outputs = torch.arange(8.0 * actions).sin().reshape(8, actions).requires_grad_()
    targets = outputs.detach().flip(0).softmax(-1)
    with seeded(0):
        return own_loss(path)(outputs, targets).detach()
