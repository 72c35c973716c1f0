"""The one training loop. Every kind of training differs only in its parts."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from dpt.config.settings import TrainSettings
from dpt.networks.pretrained import StoredModel
from dpt.runtime import distributed
from dpt.runtime.devices import deterministic
from dpt.training.monitor import Monitor
from dpt.training.optimizers import make_optimizers, set_rates
from dpt.training.passes import Passes


class Source(Protocol):
    # At multiples of this many steps, its draws depend only on the seed and the network.
    resumes_every: int

    def draw(self, step: int) -> Sequence[Any]:
        """Return the step's histories: a batch for each kind of task."""

    def held_out(self) -> Iterable[Any]:
        """Return the batches for the validation loss, if there are any."""


class Setup(NamedTuple):
    source: Source
    # From histories: the network's arguments, and what it should predict.
    context: Callable[[Any], tuple[Any, ...]]
    label: Callable[[Any], Any]
    network: nn.Module
    # A mean over the batch. It may leave more figures to log in its attribute `metrics`.
    loss: Callable[[Any, Any], Tensor]
    # The part of the network that a checkpoint keeps.
    model: StoredModel
    # Makes its last choices, once the weights are final.
    finish: Callable[[], None] = lambda: None

    def evaluate(self, histories: Any) -> Tensor:
        return self.loss(self.network(*self.context(histories)), self.label(histories))


def train(setup: Setup, settings: TrainSettings, monitor: Monitor, mixed: bool = False) -> None:
    """Train from the last step that `monitor` saved. `mixed` computes in bfloat16."""
    source, context, label, network, loss, model, _ = setup
    optimizers = make_optimizers(network.to(monitor.device), model.matrices(), settings)
    split = Passes(setup.evaluate, network)
    weights = list(network.parameters())

    with deterministic(), monitor.watching(setup, optimizers) as steps:
        for step in steps:
            for optimizer in optimizers:
                optimizer.zero_grad()
            for histories in split(source.draw(step)):
                inputs = context(histories)
                target = label(histories)
                with torch.autocast(monitor.device.type, torch.bfloat16, enabled=mixed):
                    value = loss(network.train()(*inputs), target)
                (histories.weight * value).backward()
                monitor.count(histories.weight, inputs, value, getattr(loss, "metrics", {}))
            distributed.sum_gradients(weights)
            # Saves, logs and validates the weights whose gradient has just proved finite.
            monitor.check(nn.utils.clip_grad_norm_(weights, 1.0, foreach=True))
            set_rates(optimizers, step, settings.steps)
            for optimizer in optimizers:
                optimizer.step()
