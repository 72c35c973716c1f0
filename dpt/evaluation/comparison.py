"""Running every agent on the same test tasks, one block of them at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from baselines.sample_agent import Support
from data_gen.io.jobs import Job, JobFolder
from data_gen.io.progress import progress_bar
from data_gen.rollout import Recorder
from dpt.evaluation.agents import ReadyAgent
from dpt.evaluation.collapse import SAMPLE, describe
from dpt.evaluation.results import MORE, Entry, Results, case_path
from dpt.evaluation.scoring import AnyTaskSet, Scores, TaskSet


class Case(NamedTuple):
    """One comparison of a study: a source of contexts, or a shift."""

    name: str
    protocol: dict[str, Any]
    task_set: TaskSet
    # Tunes them, and may keep that work among the case's own jobs.
    agents: Callable[[JobFolder], Sequence[ReadyAgent]]


def play_study(study: str, cases: Sequence[Case], out: Path, jobs: JobFolder) -> None:
    """Write the results of each case that `out` lacks. A study has no other processes."""
    for index, case in enumerate(cases):
        if not case_path(out, index).exists():
            agents = case.agents(own := jobs.within(str(index)))
            play(agents, case.task_set, own)
            protocol = case.protocol | {"study": study, "case": case.name, "cases": len(cases)}
            Results(protocol, entries(agents, case.task_set, own)).write(case_path(out, index))


def play(agents: Sequence[ReadyAgent], task_set: AnyTaskSet, jobs: JobFolder) -> None:
    """Score this process's share of each agent's blocks."""
    baselines: dict[str, Job] = {}
    models = {}
    for number, agent in enumerate(agents):
        own = task_set
        if isinstance(own, TaskSet) and not agent.measures_kl:
            own = replace(own, measures_kl=False)
        for block, name in enumerate(_blocks(number, task_set)):
            job = partial(_score, own, agent.build, block)
            if agent.is_model:
                models[name] = job
            else:
                baselines[name] = job
    jobs.run(baselines, "Baselines")
    # A model stays in this process, which has loaded it and may hold a GPU.
    if pending := jobs.pending(list(models)):
        with progress_bar("Model", len(pending) * task_set.scored_steps, "step") as bar:
            for name in pending:
                jobs.keep(name, models[name](lambda *_: bar.update()))


def entries(agents: Sequence[ReadyAgent], task_set: AnyTaskSet, jobs: JobFolder) -> list[Entry]:
    """Return none while another process's blocks are missing."""
    found = []
    for number, agent in enumerate(agents):
        if not jobs.has(names := _blocks(number, task_set)):
            return []
        blocks = [safetensors.numpy.load(jobs.read(name)) for name in names]
        columns = {key: np.concatenate([each[key] for each in blocks]) for key in blocks[0]}
        scores = Scores._make(columns.pop(key) for key in Scores._fields)
        more = {key: columns.pop(key) for key in MORE if key in columns}
        details = agent.details(task_set)
        details |= {SAMPLE: describe(Support(**columns))} if columns else {}
        found.append(Entry(agent.name, task_set.seed, agent.definition, details, scores, more))
    return found


def _blocks(number: int, task_set: AnyTaskSet) -> list[str]:
    return [f"agent-{number}-block-{block}" for block in task_set.blocks]


def _score(task_set: AnyTaskSet, build: Any, block: int, *also: Recorder) -> bytes:
    columns = task_set.columns(build, block, *also)
    return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in columns.items()})
