"""Creating, saving and loading models."""

import copy
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from transformers.utils import logging

from baselines.errors import InputError
from baselines.protocol import Problem
from data_gen.io.storage import CODE_VERSION, checksum, write_atomically, write_json
from data_gen.seeding import stream
from data_gen.tasks.base import Family
from dpt.config.agents import options_of
from dpt.methods.dream.network import Dream
from dpt.methods.explorer.network import Explorer, ExplorerConfig
from dpt.methods.generalist.network import Generalist, GeneralistConfig
from dpt.model.folder import FILES, FORMAT_VERSION, RECORD, read_record
from dpt.model.integrity import with_checksum
from dpt.networks.backbones import check_backbone
from dpt.networks.config import DecisionPretrainedConfig
from dpt.networks.sequence import SequenceConfig, SequenceModel
from dpt.networks.settings import Network, SequenceNetwork
from dpt.networks.transformer import DecisionPretrainedTransformer
from dpt.planning.method import EXPLORER, GENERALIST, ExplorerNetwork

# Saving or loading takes milliseconds, and its bar would break up ours.
logging.disable_progress_bar()

# The networks that answer queries from a context.
Predictor = DecisionPretrainedTransformer | SequenceModel
Model = Predictor | Dream | Explorer | Generalist


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Initialise weights from a recipe's seed, leaving torch's global generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(stream(seed, "weights").integers(2**63)))
        yield


def new_model(network: Network, family: Family, problem: Problem, seed: int) -> Predictor:
    config: dict[str, Any] = {
        "spaces": asdict(problem.spaces),
        "architecture": options_of(network),
        "exchangeable_actions": family.exchangeable_actions,
        "stationary": family.stationary,
        "reads_features": bool(problem.spaces.action_features) and not problem.hidden_features,
    }
    with seeded(seed):
        if not isinstance(network, SequenceNetwork):
            return DecisionPretrainedTransformer(DecisionPretrainedConfig(**config))
        model = SequenceModel(SequenceConfig(problem.steps, **config), [network.backbone])
        check_backbone(network, problem.steps)
        return model


def new_explorer(
    network: ExplorerNetwork, family: Family, problem: Problem, exemplars: int, seed: int
) -> Any:
    is_general = network.kind == GENERALIST
    config: Any = (GeneralistConfig if is_general else ExplorerConfig)(
        problem.steps,
        exemplars,
        spaces=asdict(problem.spaces),
        architecture=options_of(network),
        exchangeable_actions=family.exchangeable_actions,
    )
    with seeded(seed):
        return Generalist(config) if is_general else Explorer(config)


def with_settings(model: Predictor, settings: Network) -> Predictor:
    """Return a copy with more inputs. Their weights start at zero, so it acts the same."""
    config: Any = copy.deepcopy(model.config)
    config.architecture = options_of(settings)
    extended: Predictor
    with torch.random.fork_rng(devices=[]):
        if isinstance(model, SequenceModel):
            extended = SequenceModel(config, [model.settings.backbone])
        else:
            extended = DecisionPretrainedTransformer(config)
    extended.load_state_dict(extended.state_dict() | model.state_dict())
    return extended


def save_checkpoint(
    model: Model, folder: Path, recipe: Mapping[str, Any], training: Mapping[str, Any]
) -> None:
    # The files of `save_pretrained`, which would not replace them atomically.
    config, weights = FILES
    model.config.architectures, model.config.dtype = [type(model).__name__], model.dtype
    if isinstance(model, SequenceModel):
        model.config.probe = model.probe().tolist()
    write_atomically(folder / config, model.config.to_json_string().encode())
    # A backbone's weights may be tied, or views of others.
    tensors = {name: x.contiguous().clone() for name, x in model.state_dict().items()}
    write_atomically(folder / weights, safetensors.torch.save(tensors, {"format": "pt"}))
    reads_tally = not isinstance(model, Dream) and model.settings.context == "tally"
    record = {
        "format_version": FORMAT_VERSION,
        "kind": "dream" if isinstance(model, Dream) else model.settings.kind,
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

    A backbone of the user's own is imported only if `trust` holds its import path.
    """
    record = read_record(Path(folder))
    if record.settings.context == "sequence":
        allowed = [trust] if isinstance(trust, str) else trust
        return torch.nn.Module.to(SequenceModel.from_pretrained(folder, trust=allowed), device)
    others = {"dream": Dream, EXPLORER: Explorer, GENERALIST: Generalist}
    cls: Any = others.get(record.kind, DecisionPretrainedTransformer)
    model, info = cls.from_pretrained(folder, output_loading_info=True, use_safetensors=True)
    if unmatched := sorted({*info["missing_keys"], *info["unexpected_keys"]}):
        raise InputError(f"checkpoint {folder} does not match the model at {unmatched[0]}")
    if getattr(model.config, "reward_scale", None):
        model.config.reward_scale = record.reward_scale
    return torch.nn.Module.to(model, device)
