"""Saving and loading a model of any method."""

from collections.abc import Collection, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import safetensors.torch
import torch

from baselines.protocol import AgentFactory
from data_gen.io.storage import CODE_VERSION, checksum, write_atomically, write_json
from dpt.methods.registry import stored_method
from dpt.model.folder import FILES, FORMAT_VERSION, RECORD, read_record
from dpt.model.integrity import with_checksum
from dpt.networks.pretrained import StoredModel


def save_checkpoint(
    model: StoredModel, folder: Path, recipe: Mapping[str, Any], training: Mapping[str, Any]
) -> None:
    # The files of `save_pretrained`, which would not replace them atomically.
    config, weights = FILES
    model.complete_config()
    write_atomically(folder / config, model.config.to_json_string().encode())
    # A backbone's weights may be tied, or views of others.
    tensors = {name: x.contiguous().clone() for name, x in model.state_dict().items()}
    write_atomically(folder / weights, safetensors.torch.save(tensors, {"format": "pt"}))
    method = stored_method(recipe["model"])
    reads_tally = method.network.context == "tally"
    record = {
        "format_version": FORMAT_VERSION,
        "kind": method.kind,
        "code_version": CODE_VERSION,
        "spaces": model.config.spaces,
        "any_actions": reads_tally and model.config.exchangeable_actions,
        "recipe": recipe,
        "training": training,
        "sha256": {name: checksum(folder / name) for name in FILES},
    }
    write_json(folder / RECORD, with_checksum(record))


def load_model(
    folder: str | Path, device: str | torch.device = "cpu", trust: Collection[str] = ()
) -> Any:
    """Load a checkpoint of any kind, after checking that it is whole.

    The user's own code is imported only if `trust` holds its import path.
    """
    record = read_record(Path(folder))
    trusted = [trust] if isinstance(trust, str) else trust
    record.settings.require_trust(trusted)
    classes = map(resolve_name, record.method.model_classes)
    by_type = {cls.config_class.model_type: cls for cls in classes}
    model = by_type[record.config["model_type"]].load(record.folder, trusted)
    if getattr(model.config, "reward_scale", None):
        model.config.reward_scale = record.reward_scale
    return torch.nn.Module.to(model, device)


def load_agent(
    folder: str | Path, device: str | torch.device = "cpu", trust: Collection[str] = ()
) -> AgentFactory:
    """Load a checkpoint, and return its method's agent."""
    return read_record(Path(folder)).method.agent(load_model(folder, device, trust))
