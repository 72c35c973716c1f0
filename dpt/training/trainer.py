"""The one training loop. Every kind of training differs only in its parts."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dpt.config.settings import TrainSettings
from dpt.runtime import distributed
from dpt.runtime.devices import deterministic
from dpt.training.monitor import Monitor
from dpt.training.optimizers import make_optimizers, set_rates
from dpt.training.passes import Passes
from dpt.training.sources import Source


class Setup(NamedTuple):
    """Each step minimises loss(network(*context(batch)), label(batch)), on a new batch."""

    source: Source
    network: nn.Module
    # A mean over the batch. It may leave more figures to log in its attribute `metrics`.
    loss: Callable[[Any, Any], Tensor]
    # By default a batch is a tuple: the network's arguments, and then what it should predict.
    context: Callable[[Any], Sequence[Any]] = itemgetter(slice(-1))
    label: Callable[[Any], Any] = itemgetter(-1)
    # The part of the network that a checkpoint keeps, if that is not all of it.
    model: nn.Module | None = None
    # Makes its last choices, once the weights are final.
    finish: Callable[[], None] = lambda: None

    @property
    def kept(self) -> Any:
        return self.network if self.model is None else self.model

    def evaluate(self, batch: Any) -> Tensor:
        return self.loss(self.network(*self.context(batch)), self.label(batch))


def train(setup: Setup, settings: TrainSettings, monitor: Monitor, mixed: bool = False) -> None:
    """Train from the last step that `monitor` saved. `mixed` computes in bfloat16."""
    network = setup.network.to(monitor.device)
    optimizers = make_optimizers(network, setup.kept.matrices(), settings)
    split = Passes(setup.evaluate, network)
    weights = list(network.parameters())

    with deterministic(), monitor.watching(setup, optimizers) as steps:
        for step in steps:
            for optimizer in optimizers:
                optimizer.zero_grad()
            for batch in split(setup.source.draw(step)):
                inputs = setup.context(batch)
                target = setup.label(batch)
                network.train()
                with torch.autocast(monitor.device.type, torch.bfloat16, enabled=mixed):
                    loss = setup.loss(network(*inputs), target)
                (batch.weight * loss).backward()
                monitor.count(batch.weight, inputs, loss, getattr(setup.loss, "metrics", {}))
            distributed.sum_gradients(weights)
            # Saves, logs and validates the weights whose gradient has just proved finite.
            monitor.check(nn.utils.clip_grad_norm_(weights, 1.0, foreach=True))
            set_rates(optimizers, step, settings.steps)
            for optimizer in optimizers:
                optimizer.step()
