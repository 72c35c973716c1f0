"""From the `Setup` that the user's method gives to one that the training loop can take."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from baselines.errors import InputError
from baselines.protocol import AgentFactory, Problem
from data_gen.io import own_modules
from data_gen.io.own_code import blaming, fingerprint
from data_gen.io.storage import checksum
from dpt.evaluation.scoring import TaskSet
from dpt.methods.own.agent import checked_agent
from dpt.methods.own.model import OwnConfig, OwnModel
from dpt.methods.own.settings import OwnNetwork
from dpt.methods.protocol import Training
from dpt.runtime.devices import seeded
from dpt.training.sources import Dataset, OwnRuns, Simulated, Source
from dpt.training.trainer import Setup
from dpt.training.windows import open_windows


def own_setup(settings: OwnNetwork, training: Training, problem: Problem) -> Setup:
    path = settings.path
    method = settings.instance()
    data = None
    if getattr(method, "needs_dataset", False):
        data = open_windows(training.recipe, training.data)
        # A dataset's histories may be longer than this recipe's.
        problem = replace(problem, steps=data.validation.history.action.shape[1])
    with blaming(path), seeded(training.seed):
        given = method.setup(training.family, problem, data, training.seed)
    if not isinstance(given, Setup):
        raise InputError(f"{path}.setup must return a dpt.Setup(source, network, loss)")
    network = given.network
    if not isinstance(network, nn.Module) or not list(network.parameters()):
        raise InputError(f"the network of {path}.setup must be an nn.Module with parameters")
    if not any(part is given.kept for part in network.modules()):
        raise InputError(f"the model of {path}.setup must be its network, or a part of that")

    return Setup(
        _PlainBatches(path, _opened(path, given, training), network),
        _Blamed(path, network),
        _Loss(path, given.loss),
        context=lambda batch: blaming(path)(given.context)(batch.content),
        label=lambda batch: blaming(path)(given.label)(batch.content),
        model=OwnModel(OwnConfig.of(settings, problem), given.kept),
        finish=blaming(path)(given.finish),
    )


def rehearse(
    settings: OwnNetwork, setup: Setup, agent: AgentFactory, training: Training
) -> dict[str, str]:
    """Load, learn and act once. Returns what shows a later change in the user's code."""
    path = settings.path
    model: Any = setup.model
    OwnModel.rebuilt(model.config, model.state_dict(), f"the network of {path}.setup")
    with seeded(training.seed):
        (batch,) = setup.source.draw(0)
        setup.network.train()
        loss = setup.evaluate(batch)
        if not loss.isfinite():
            raise InputError(f"the loss of {path} is {loss.item()}, before any update")
        with blaming(path):
            loss.backward()
        TaskSet(training.family, training.problem, training.seed, "train", 2).score(agent)
    modules = {f"module {name}": checksum(file) for name, file in own_modules.sources().items()}
    # Rounding hides a machine's last digits.
    first_loss = np.array(float(f"{loss.item():.3g}"))
    return modules | {f"the first loss of {path}": fingerprint(first_loss)}


def _opened(path: str, given: Setup, training: Training) -> Source:
    source: Any = given.source
    if isinstance(source, OwnRuns):
        source = replace(source, agent=partial(checked_agent, path, source.agent, given.kept))
    elif not isinstance(source, Dataset):
        if not callable(source):
            raise InputError(
                f"the source of {path}.setup must be a dpt.Dataset, a dpt.OwnRuns, or a "
                "function of (rows, rng) that returns a batch"
            )
        source = Simulated(source)
    return source.open(training.seed, training.schedule.batch_size)


class _Whole(NamedTuple):
    """A batch that is never split, since only the user knows which of its axes are rows."""

    content: Any
    weight: float = 1.0


@dataclass
class _PlainBatches:
    """The user's batches, with their arrays as tensors on the network's device."""

    path: str
    source: Source
    network: nn.Module

    def __post_init__(self) -> None:
        self.resumes_every = self.source.resumes_every

    def draw(self, step: int) -> list[_Whole]:
        return self._converted(partial(self.source.draw, step))

    def held_out(self) -> list[_Whole]:
        return self._converted(self.source.held_out)

    def _converted(self, draw: Callable[[], Iterable[Any]]) -> list[_Whole]:
        device = next(self.network.parameters()).device
        with blaming(self.path):
            return [_Whole(_as_tensors(batch, device)) for batch in draw()]


def _as_tensors(value: Any, device: torch.device) -> Any:
    """Real numbers become float32 and whole ones int64, as torch's layers expect."""
    if isinstance(value, np.ndarray):
        dtype = {"f": np.float32, "b": np.bool_}.get(value.dtype.kind, np.int64)
        value = torch.from_numpy(value.astype(dtype, order="C"))
    if isinstance(value, Tensor):
        return value.to(device)
    if isinstance(value, dict):
        return {key: _as_tensors(each, device) for key, each in value.items()}
    if isinstance(value, tuple | list):
        parts = [_as_tensors(each, device) for each in value]
        is_named = hasattr(value, "_fields")
        return type(value)(*parts) if is_named else type(value)(parts)
    return value


class _Blamed(nn.Module):
    def __init__(self, path: str, network: nn.Module) -> None:
        super().__init__()
        self.path = path
        self.network = network

    def forward(self, *inputs: Any) -> Any:
        with blaming(self.path):
            return self.network(*inputs)


@dataclass
class _Loss:
    path: str
    loss: Callable[[Any, Any], Tensor]

    @property
    def metrics(self) -> dict[str, Tensor]:
        logged = getattr(self.loss, "metrics", {})
        return {name: torch.as_tensor(value) for name, value in logged.items()}

    def __call__(self, outputs: Any, target: Any) -> Tensor:
        with blaming(self.path):
            value = self.loss(outputs, target)
        is_number = isinstance(value, Tensor) and value.ndim == 0
        if not is_number or (torch.is_grad_enabled() and not value.requires_grad):
            raise InputError(
                f"the loss of {self.path} must return one number, as a tensor made from the "
                "network's output"
            )
        return value
