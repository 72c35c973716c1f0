"""Creating, saving and loading models."""

import copy
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from transformers.utils import logging

from baselines.errors import InputError
from baselines.protocol import AgentFactory
from data_gen.io.storage import CODE_VERSION, checksum, write_atomically, write_json
from data_gen.seeding import stream
from dpt.agents.model_agent import ModelAgent
from dpt.config.agents import FACTS
from dpt.config.compatibility import takes_any_actions
from dpt.config.recipe import Recipe
from dpt.config.settings import ModelSettings
from dpt.model.config import DecisionPretrainedConfig
from dpt.model.dream import Dream, DreamAgent
from dpt.model.folder import FILES, FORMAT_VERSION, RECORD, CheckpointRecord, read_record
from dpt.model.lineage import stages
from dpt.model.network import DecisionPretrainedTransformer

# Saving or loading takes milliseconds, and its bar would break up ours.
logging.disable_progress_bar()


Model = DecisionPretrainedTransformer | Dream


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Initialise weights from a recipe's seed, leaving torch's global generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(stream(seed, "weights").integers(2**63)))
        yield


def player(model: Model, **playing: Any) -> AgentFactory:
    """`playing` holds the options of `ModelAgent`. DREAM has none."""
    if isinstance(model, Dream):
        return partial(DreamAgent, model)
    return partial(ModelAgent, model, **playing)


def new_model(recipe: Recipe) -> DecisionPretrainedTransformer:
    problem = recipe.data_problem
    config = DecisionPretrainedConfig(
        spaces=asdict(problem.spaces),
        architecture=asdict(recipe.model),
        exchangeable_actions=recipe.task.exchangeable_actions,
        stationary=recipe.task.stationary,
        reads_features=bool(problem.spaces.action_features) and not recipe.task.hidden_features,
    )
    with seeded(recipe.seed):
        return DecisionPretrainedTransformer(config)


def with_settings(
    model: DecisionPretrainedTransformer, settings: ModelSettings
) -> DecisionPretrainedTransformer:
    """Return a copy with more inputs. Their weights start at zero, so it acts the same."""
    config = copy.deepcopy(model.config)
    config.architecture = asdict(settings)
    with torch.random.fork_rng(devices=[]):
        extended = DecisionPretrainedTransformer(config)
    extended.load_state_dict(extended.state_dict() | model.state_dict())
    return extended


def save_checkpoint(
    model: Model,
    folder: Path,
    recipe: Mapping[str, Any],
    training: Mapping[str, Any],
) -> None:
    # The files of `save_pretrained`, which would not replace them atomically.
    config, weights = FILES
    model.config.architectures, model.config.dtype = [type(model).__name__], model.dtype
    write_atomically(folder / config, model.config.to_json_string().encode())
    write_atomically(
        folder / weights, safetensors.torch.save(model.state_dict(), {"format": "pt"})
    )
    kind, any_actions = "dream", False
    if isinstance(model, DecisionPretrainedTransformer):
        kind = "dpt"
        any_actions = takes_any_actions(model.settings, model.config.exchangeable_actions)
    record = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "code_version": CODE_VERSION,
        "spaces": model.config.spaces,
        "any_actions": any_actions,
        "recipe": recipe,
        "training": training,
        "sha256": {name: checksum(folder / name) for name in FILES},
    }
    write_json(folder / RECORD, record)


def load_model(
    folder: str | Path, device: str | torch.device = "cpu", code: Collection[str] = ()
) -> Any:
    """Load a checkpoint of either kind, after checking that it is whole."""
    record = read_record(Path(folder))
    is_dream = record.kind == "dream"
    loaded: Any = (Dream if is_dream else DecisionPretrainedTransformer).from_pretrained(
        folder, output_loading_info=True, use_safetensors=True
    )
    model, info = loaded
    if unmatched := sorted({*info["missing_keys"], *info["unexpected_keys"]}):
        raise InputError(f"checkpoint {folder} does not match the model at {unmatched[0]}")
    if not is_dream and model.config.reward_scale:
        model.config.reward_scale = _fixed_reward_scale(record, model.config.reward_scale)
    return torch.nn.Module.to(model, device)


def _fixed_reward_scale(record: CheckpointRecord, stored: float) -> float | None:
    """Migrate a model that learned rewards in units of Rmax, before 0.5.0.

    Where its family's range is still [0, Rmax], it reads any other range as that one.
    """
    for stage in reversed(stages(record.recipe)):
        facts = stage["task"].get(FACTS)
        if facts and "min_reward" not in facts and not facts["binary_rewards"]:
            return facts["max_reward"] if record.settings.encoding == "graph" else stored
        if stage["task"].get("offset"):
            return stored
    return None
