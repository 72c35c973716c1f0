"""The checkpoints that a command is given: their names, their fit, and their agents."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from baselines.errors import InputError
from baselines.protocol import AgentFactory
from baselines.ranges import Range, Ranges
from data_gen.io.storage import CODE_VERSION
from dpt.commands.unseen import memory_of, memory_of_rows
from dpt.config.agents import MODEL
from dpt.config.compatibility import check_playing, require_pretrainable
from dpt.config.names import check_names
from dpt.config.recipe import Recipe
from dpt.evaluation.agents import Model, ReadyAgent
from dpt.evaluation.scoring import TaskSet
from dpt.evaluation.search import Values
from dpt.model.finding import find_record
from dpt.model.folder import CheckpointRecord
from dpt.model.lineage import prior_of, without_seeds
from dpt.planning.method import GENERALIST

# A folder, or several by name.
Models = str | Path | Mapping[str, str | Path] | None
Checkpoints = dict[str, CheckpointRecord]
TEMPERATURES = Range(low=0.1, high=1)


def read_checkpoints(recipe: Recipe, model: Models, section: str = "eval") -> Checkpoints:
    """Refuse those that cannot join `section`'s table. An unnamed one is called by its kind."""
    if isinstance(model, Mapping):
        records = {name: find_record(f, "each model") for name, f in model.items()}
    else:
        given = [] if model is None else [find_record(model)]
        records = {record.kind: record for record in given}
    check_rows(recipe, list(records), section)
    for record in records.values():
        require_pretrainable(recipe.family, recipe.task)
        record.check_fit(recipe.task, recipe.family)
        if section == "offline":
            record.refuse_dream("read a history that it did not make")
        check_playing(recipe, record.settings)
        record.settings.require_trust(recipe.named_code)
    if records and all(record.settings.plans for record in records.values()):
        for key in recipe.eval.for_dpt():
            logging.getLogger("dpt").warning("%s is not read: no model here is a DPT.", key)
    return records


def check_rows(recipe: Recipe, models: Sequence[str], section: str = "eval") -> None:
    """Refuse a table without rows, or with two of one name."""
    baselines = getattr(recipe, section).agents
    if not models and not baselines:
        raise InputError(
            f"nothing to evaluate: {section}.agents is empty and there is no --model"
        )
    check_names(models, baselines)


def load_models(recipe: Recipe, records: Checkpoints) -> list[Model]:
    return [_load(recipe, name, record, len(records) == 1) for name, record in records.items()]


def _load(recipe: Recipe, name: str, record: CheckpointRecord, is_alone: bool) -> Model:
    from dpt.model.checkpoint import load_model
    from dpt.predictors.players import player
    from dpt.runtime.devices import choose_device

    network = load_model(record.folder, choose_device(recipe.device), trust=recipe.named_code)
    settings, is_finetuned = recipe.eval, "finetune" in record.recipe
    playing: Values = {"temperature": settings.temperature, "window": settings.window}
    playing["each_step"] = settings.each_step
    chosen: Values = {}
    if record.settings.plans:
        keys = [] if record.kind == GENERALIST else ["bonus", "identities"]
        playing, chosen = {}, {key: record.config[key] for key in keys}
    ranges: Ranges = {"temperature": TEMPERATURES} if settings.temperature == 1 else {}
    if isinstance(settings.temperature, tuple):
        ranges, playing["temperature"] = {"temperature": settings.temperature}, 1.0

    def make(values: Values) -> AgentFactory:
        return player(network, only_acts=True, **playing | values)

    def details(task_set: TaskSet) -> dict[str, Any]:
        updates = make({})(task_set.problem, 1, np.random.default_rng(0)).updates
        # Unlike pretraining, fine-tuning can teach a model to draw conclusions from ξ's states.
        if is_finetuned and record.settings.xi and "every episode" in updates:
            updates += ", and sees its path within one"
        memory = memory_of(task_set.family)
        # It may have been another of the models that left no task unseen.
        memory = memory if is_alone or not memory else "may have memorised"
        memory = memory or memory_of_rows(record, task_set.family)
        return {
            "prior": prior_of(record.recipe, memory),
            "updates": updates,
            "checkpoint": record.fingerprint,
            "seed": record.recipe["seed"],
            "training": record.training,
            "code_version": CODE_VERSION,
        } | ({"chosen": chosen} if chosen else {})

    definition = without_seeds(record.recipe) | {"trained_steps": record.training["step"]}
    # Only a pretrained DPT is meant to resemble Thompson sampling.
    agent = ReadyAgent(
        name,
        make({}),
        definition | playing,
        details,
        measures_kl=not is_finetuned and not record.settings.plans,
        is_model=True,
    )
    return Model(
        agent, ranges if settings.tune_temperature and record.kind == MODEL else {}, make
    )
