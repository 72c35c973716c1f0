"""The state that an unfinished run needs in order to continue exactly.

Each batch is drawn from the seed and the step, so no generator's state is kept.
"""

import hashlib
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from baselines.errors import InputError
from data_gen.io.storage import CODE_VERSION, write_atomically
from dpt.model.folder import RESUME

FORMAT_VERSION = 1


def save_state(
    folder: Path,
    model: torch.nn.Module,
    optimizers: list[torch.optim.Optimizer],
    progress: dict[str, Any],
) -> None:
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{parameter}/{key}": value for key, value in state.items()}
    metadata = {"progress": json.dumps(progress)}
    metadata |= {"format_version": str(FORMAT_VERSION), "code_version": CODE_VERSION}
    metadata["sha256"] = _digest(tensors, metadata["progress"])
    write_atomically(folder / RESUME, safetensors.torch.save(tensors, metadata))


def restore_state(
    folder: Path, model: torch.nn.Module, optimizers: list[torch.optim.Optimizer]
) -> dict[str, Any]:
    """Load what `save_state` wrote, and return its `progress`."""
    try:
        with safetensors.safe_open(folder / RESUME, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
            metadata = file.metadata()
        # Releases up to 0.4.0 wrote version 1 without saying so.
        if (found := (metadata or {}).get("format_version", "1")) != str(FORMAT_VERSION):
            raise InputError(
                f"{folder / RESUME} has format version {found}, "
                f"and this dpt reads {FORMAT_VERSION}"
            )
        whole = metadata["sha256"] == _digest(tensors, metadata["progress"])
    except (safetensors.SafetensorError, KeyError, TypeError):
        whole = False
    if not whole:
        raise InputError(f"{folder / RESUME} is damaged; train into another --out")

    weights = {}
    states: list[dict[int, dict[str, torch.Tensor]]] = [defaultdict(dict) for _ in optimizers]
    for name, value in tensors.items():
        owner, *path = name.split("/")
        if owner == "model":
            weights[path[0]] = value
        else:
            states[int(owner)][int(path[0])][path[1]] = value
    model.load_state_dict(weights)
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    return json.loads(metadata["progress"])


def _digest(tensors: dict[str, torch.Tensor], progress: str) -> str:
    return hashlib.sha256(safetensors.torch.save(tensors) + progress.encode()).hexdigest()
