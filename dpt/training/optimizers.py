"""Muon for the hidden layers' matrices, AdamW for the rest, and their schedule."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.optim import AdamW

from dpt.config.settings import TrainSettings


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised (Jordan et al. 2024).

    `torch.optim.Muon` works in bfloat16, which most CPUs emulate ten times slower.
    """

    def __init__(
        self, matrices: Iterable[nn.Parameter], lr: float, weight_decay: float
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.9})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for matrix in (each for each in group["params"] if each.grad is not None):
            state = self.state[matrix]
            if not state:
                state["velocity"] = torch.zeros_like(matrix)
            state["velocity"].lerp_(matrix.grad, 1 - group["momentum"])
            direction = matrix.grad.lerp(state["velocity"], group["momentum"])
            by_shape[matrix.shape].append((matrix, direction))
        for (rows, columns), pairs in by_shape.items():
            matrices, directions = zip(*pairs, strict=True)
            updates = orthogonalise(torch.stack(directions))
            rate = group["lr"] * max(1, rows / columns) ** 0.5
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=rate)


def orthogonalise(x: Float[Tensor, "batch row column"]) -> Float[Tensor, "batch row column"]:
    """Move the singular values near one, by five Newton–Schulz steps.

    Each is X ← a·X + (b·G + c·G²)·X, with G = X·Xᵀ and (a, b, c) = (3.4445, −4.7750, 2.0315).
    """
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT).mT
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x


def make_optimizers(
    network: nn.Module, hidden: list[nn.Parameter], settings: TrainSettings
) -> list[torch.optim.Optimizer]:
    for_muon = set(hidden) if settings.optimizer == "muon" else set()
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    matrices = [parameter for parameter in trained if parameter in for_muon]
    rest = [parameter for parameter in trained if parameter not in for_muon]
    decay = settings.weight_decay
    optimizers: list[torch.optim.Optimizer] = []
    if rest:
        rate = settings.adam_rate
        optimizers.append(AdamW(rest, rate, (0.9, 0.98), weight_decay=decay, fused=True))
    if matrices:
        optimizers.append(Muon(matrices, settings.muon_rate, decay))
    return optimizers


def set_rates(optimizers: list[torch.optim.Optimizer], step: int, steps: int) -> None:
    """Warm up over the first 2% of the steps, and decay linearly to zero."""
    warm_up = min((step + 1) / (0.02 * steps), 1)
    factor = warm_up * (1 - step / steps)
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = factor * optimizer.defaults["lr"]
