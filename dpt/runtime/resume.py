"""The state that an unfinished run needs in order to continue exactly.

It is one file of named tensors, a record in JSON, and a checksum of both.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors

from baselines.errors import InputError
from data_gen.io.storage import CODE_VERSION, replacing

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module
    from torch.optim import Optimizer

FORMAT_VERSION = 1
# Present only until training ends.
RESUME = "resume.safetensors"


def write_state(path: Path, tensors: Mapping[str, "Tensor"], **record: Any) -> None:
    """The tensors must be on the CPU, and share no memory."""
    from safetensors.torch import save_file

    text = json.dumps({"format_version": FORMAT_VERSION, "code_version": CODE_VERSION} | record)
    packed = {name: tensor.contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        save_file(packed, partial, {"dpt": text, "sha256": _digest(packed, text)})


def read_state(path: Path) -> tuple[dict[str, "Tensor"], dict[str, Any]]:
    """Return the tensors, which are views of the file, and the record."""
    from safetensors.torch import load_file, save

    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        tensors = load_file(path)
        if text := metadata.get("dpt"):
            record = json.loads(text)
            # Learners up to 0.4.0 kept no checksum.
            whole = len(metadata) == 1 or metadata.get("sha256") == _digest(tensors, text)
        else:
            # Training up to 0.5.0 kept its record in parts, and hashed it otherwise.
            text = metadata["progress"]
            record = {"format_version": 1} | metadata | {"progress": json.loads(text)}
            digest = hashlib.sha256(save(tensors) + text.encode()).hexdigest()
            whole = metadata["sha256"] == digest
        found = record["format_version"]
    except (safetensors.SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        raise damaged(path) from None
    if str(found) != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format version {found}, and this dpt reads {FORMAT_VERSION}"
        )
    if not whole:
        raise damaged(path)
    return tensors, record


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged; choose another --out")


def save_state(
    folder: Path, model: "Module", optimizers: list["Optimizer"], progress: dict[str, Any]
) -> None:
    """Each batch is drawn from the seed and the step, so no generator's state is kept."""
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{parameter}/{key}": value for key, value in state.items()}
    # Copies, since weights may be tied.
    copies = {name: value.detach().to("cpu", copy=True) for name, value in tensors.items()}
    write_state(folder / RESUME, copies, progress=progress)


def restore_state(
    folder: Path, model: "Module", optimizers: list["Optimizer"]
) -> dict[str, Any]:
    """Load what `save_state` wrote, and return its `progress`."""
    tensors, record = read_state(folder / RESUME)
    weights = {}
    states: dict[int, dict[int, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
    for name, value in tensors.items():
        owner, _, rest = name.partition("/")
        if owner == "model":
            weights[rest] = value
        else:
            parameter, _, key = rest.partition("/")
            states[int(owner)][int(parameter)][key] = value.clone()
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        raise InputError(
            f"{folder / RESUME} holds another network than this code builds; "
            "choose another --out"
        ) from None
    for number, optimizer in enumerate(optimizers):
        optimizer.load_state_dict({**optimizer.state_dict(), "state": states[number]})
    return record["progress"]


def _digest(tensors: Mapping[str, "Tensor"], record: str) -> str:
    """Tensor by tensor, since a replay may fill half of the memory."""
    import torch

    digest = hashlib.sha256(record.encode())
    for name, tensor in sorted(tensors.items()):
        kind = str(tensor.dtype).removeprefix("torch.")
        digest.update(f"{name} {kind} {tuple(tensor.shape)}".encode())
        # A stride means nothing along an axis of length one, but would stop the view.
        flat = tensor.as_strided((tensor.numel(),), (1,))
        digest.update(flat.view(torch.uint8).numpy().data)
    return digest.hexdigest()
