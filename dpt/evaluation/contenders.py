"""The model and the tuned baselines: what a table says of each, and running them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from baselines.protocol import AgentFactory
from baselines.ranges import Range, Ranges
from data_gen.io.progress import progress_bar
from data_gen.io.storage import CODE_VERSION
from dpt.config.agents import MODEL, TUNED_MODEL, options_of, sample_agent
from dpt.config.recipe import Recipe
from dpt.config.settings import EvalSettings
from dpt.evaluation.replay import ReplayTaskSet
from dpt.evaluation.results import Entry
from dpt.evaluation.scoring import Scores, TaskSet
from dpt.evaluation.search import Values
from dpt.evaluation.tuning import Record, Tuned
from dpt.evaluation.unseen import memory_of
from dpt.model.folder import CheckpointRecord
from dpt.model.lineage import prior_of, without_seeds
from dpt.runtime.jobs import Job, JobStore

TEMPERATURES = Range(low=0.1, high=1)


class Contender(NamedTuple):
    name: str
    # As in its `Entry`.
    definition: dict[str, Any]
    details: dict[str, Any]
    build: AgentFactory
    task_set: TaskSet

    @property
    def is_model(self) -> bool:
        return "checkpoint" in self.details


def baseline_contenders(
    recipe: Recipe, tuned: Sequence[Tuned], task_set: TaskSet
) -> list[Contender]:
    contenders = []
    for choice, baseline, tuning in tuned:
        agent = sample_agent(baseline, task_set.problem)
        tuning_tasks = recipe.eval.tuning_tasks if tuning else 0
        definition = {**choice.settings(), "tuning_tasks": tuning_tasks}
        # Under a shift, or on a log, the prior that an agent takes for the true one is not.
        is_true = task_set.family == recipe.task and not isinstance(task_set, ReplayTaskSet)
        prior = agent.prior if is_true else agent.prior.replace("true: ", "")
        details = {"prior": prior, "updates": agent.updates, **tuning}
        details |= {"settings": options_of(baseline), "code_version": CODE_VERSION}
        contenders.append(
            Contender(choice.label, definition, details, baseline.build, task_set)
        )
    return contenders


def model_contenders(
    recipe: Recipe, record: CheckpointRecord | None, task_set: TaskSet, tuning: Record | None
) -> list[Contender]:
    """Return the checkpoint as the recipe plays it and, with a `tuning`, as that does."""
    if record is None:
        return []
    temperature, ranges = recipe.eval.temperature, temperatures(recipe.eval, record)
    plain = _model(
        recipe, record, task_set, 1.0 if isinstance(temperature, tuple) else temperature
    )
    if not tuning:
        return [plain]
    tuned = _model(recipe, record, task_set, tuning["tuned"]["temperature"])
    axis = ranges["temperature"]
    searched = asdict(axis) if isinstance(axis, Range) else axis
    definition = {"temperature": searched, "tuning_tasks": recipe.eval.tuning_tasks}
    return [
        plain,
        # It no longer aims at the posterior.
        Contender(
            TUNED_MODEL,
            tuned.definition | definition,
            tuned.details | tuning,
            tuned.build,
            replace(task_set, measures_kl=False),
        ),
    ]


def temperatures(settings: EvalSettings, record: CheckpointRecord | None) -> Ranges:
    """Return where to tune the model, unless the recipe fixes its temperature."""
    if record is None or record.kind != MODEL or not settings.tune_temperature:
        return {}
    if isinstance(settings.temperature, tuple):
        return {"temperature": settings.temperature}
    return {"temperature": TEMPERATURES} if settings.temperature == 1 else {}


def model_player(recipe: Recipe, record: CheckpointRecord) -> Callable[[Values], AgentFactory]:
    """Load a checkpoint. Returns its agent, given a temperature."""
    from dpt.agents.players import player
    from dpt.model.checkpoint import load_model
    from dpt.runtime.devices import choose_device

    model = load_model(record.folder, choose_device(recipe.device), recipe.named_code)
    playing = {"window": recipe.eval.window, "each_step": recipe.eval.each_step}
    return lambda values: player(model, **playing, **values)


def _model(
    recipe: Recipe, record: CheckpointRecord, task_set: TaskSet, temperature: float
) -> Contender:
    playing: dict[str, Any] = {"temperature": temperature, "window": recipe.eval.window}
    playing["each_step"] = recipe.eval.each_step
    build = model_player(recipe, record)({"temperature": temperature})
    # A fine-tuned model is not meant to resemble Thompson sampling.
    task_set = replace(
        task_set, measures_kl=task_set.measures_kl and "finetune" not in record.recipe
    )

    definition = without_seeds(record.recipe) | {"trained_steps": record.training["step"]}
    updates = build(task_set.problem, 1, np.random.default_rng(0)).updates
    # Unlike pretraining, fine-tuning can teach a model to draw conclusions from ξ's states.
    if "finetune" in record.recipe and record.settings.xi and "every episode" in updates:
        updates += ", and sees its path within one"
    details = {
        "prior": prior_of(record.recipe, memory_of(task_set.family)),
        "updates": updates,
        "checkpoint": record.fingerprint,
        "seed": record.recipe["seed"],
        "training": record.training,
        "code_version": CODE_VERSION,
    }
    return Contender(record.kind, definition | playing, details, build, task_set)


def play(contenders: Sequence[Contender], store: JobStore) -> None:
    """Score this process's share of each contender's blocks."""
    jobs: dict[str, Job] = {}
    for number, each in enumerate(contenders):
        if not each.is_model:
            score = partial(each.task_set.score_block, each.build)
            jobs |= {name: partial(score, b) for name, b in _blocks(number, each).items()}
    store.make(jobs, "Baselines")
    # A model stays in this process, which has loaded it and may hold a GPU.
    for number, each in enumerate(contenders):
        blocks = _blocks(number, each)
        if each.is_model and (own := store.own(list(blocks))):
            with progress_bar("Model", len(own) * each.task_set.scored_steps, "step") as bar:
                for name in own:
                    scores = each.task_set.score_block(
                        each.build, blocks[name], lambda *_: bar.update()
                    )
                    store.keep(name, scores)


def entries(contenders: Sequence[Contender], store: JobStore) -> list[Entry] | None:
    """Return None while another process's blocks are missing."""
    found = []
    for number, each in enumerate(contenders):
        if not store.has(names := _blocks(number, each)):
            return None
        scores = Scores.join([Scores(*store.read(name)) for name in names])
        found.append(
            Entry(each.name, each.task_set.seed, each.definition, each.details, scores)
        )
    return found


def _blocks(number: int, contender: Contender) -> dict[str, int]:
    return {f"agent-{number}-block-{block}": block for block in contender.task_set.blocks}
