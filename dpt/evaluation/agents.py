"""Baselines and models, tuned and ready to play, with what a table says of each."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

from baselines.protocol import Baseline
from baselines.ranges import Range, Ranges
from data_gen.io.jobs import JobFolder
from data_gen.io.storage import CODE_VERSION
from data_gen.tasks.base import Family
from dpt.config.agents import AgentChoice, options_of, sample_agent
from dpt.config.names import TUNED
from dpt.evaluation.replay import ReplayTaskSet, is_fixed
from dpt.evaluation.scoring import TaskSet
from dpt.evaluation.tuning import Make, Record, baseline_with, tune


class ReadyAgent(NamedTuple):
    name: str
    # What its task set plays: for single steps, an `AgentFactory`.
    build: Callable[..., Any]
    # As in its `Entry`. The details depend on the tasks that it meets.
    definition: dict[str, Any]
    details: Callable[[Any], dict[str, Any]]
    # Whether it aims at the posterior, so that its distance from that means something.
    measures_kl: bool = True
    is_model: bool = False


class Model(NamedTuple):
    """All that evaluation knows of a checkpoint."""

    untuned: ReadyAgent
    # The options to tune, if any, and its agent with other values for them.
    ranges: Ranges
    make: Make


def tuned_baselines(
    choices: Sequence[AgentChoice], validation: TaskSet, jobs: JobFolder
) -> list[ReadyAgent]:
    searches = {
        f"tuning-{n}": (c.open, partial(baseline_with, c)) for n, c in enumerate(choices)
    }
    agents = []
    records = tune(searches, validation, jobs, "Tuning")
    for choice, record in zip(choices, records.values(), strict=True):
        baseline = choice.make(record.get("tuned", {}))
        definition = choice.settings() | {"tuning_tasks": validation.tasks if record else 0}
        details = partial(_baseline_details, baseline, record, validation.family)
        agents.append(ReadyAgent(choice.label, baseline.build, definition, details))
    return agents


def tuned_models(
    models: Sequence[Model], validation: TaskSet, jobs: JobFolder
) -> list[ReadyAgent]:
    """Return each model as it is and then, if it has ranges, as tuned."""
    searches = {f"tuning-model-{n}": (m.ranges, m.make) for n, m in enumerate(models)}
    # A model stays in this process, which may hold a GPU.
    agents = []
    records = tune(searches, validation, replace(jobs, workers=1), "Temperature")
    for model, record in zip(models, records.values(), strict=True):
        agents.append(model.untuned)
        if record:
            agents.append(_tuned_model(model, record, validation.tasks))
    return agents


def _tuned_model(model: Model, record: Record, tasks: int) -> ReadyAgent:
    searched = {k: asdict(v) if isinstance(v, Range) else v for k, v in model.ranges.items()}
    return model.untuned._replace(
        name=model.untuned.name + TUNED,
        build=model.make(record["tuned"]),
        definition=model.untuned.definition | searched | {"tuning_tasks": tasks},
        details=lambda task_set: model.untuned.details(task_set) | record,
        measures_kl=False,
    )


def _baseline_details(
    baseline: Baseline, record: Record, assumed: Family, task_set: TaskSet
) -> dict[str, Any]:
    agent = sample_agent(baseline, task_set.problem)
    # Under a shift, or on a log, the prior that an agent takes for the true one is not.
    is_true = task_set.family == assumed and not isinstance(task_set, ReplayTaskSet)
    if isinstance(task_set, ReplayTaskSet) and is_fixed(agent):
        record = record | task_set.weighing_details(baseline.build)
    return {
        "prior": agent.prior if is_true else agent.prior.replace("true: ", ""),
        "updates": agent.updates,
        **record,
        "settings": options_of(baseline),
        "code_version": CODE_VERSION,
    }
