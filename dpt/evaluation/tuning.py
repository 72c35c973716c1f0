"""Choosing the baselines' options and the model's temperature, on validation tasks only."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8

from baselines.protocol import AgentFactory, Baseline
from baselines.ranges import Ranges
from data_gen.io.parallel import in_parallel
from dpt.config.agents import AgentChoice
from dpt.evaluation.scoring import TaskSet
from dpt.evaluation.search import Costs, Trial, Values, rounds, search
from dpt.runtime.jobs import JobStore

# The chosen values as `tuned`, and all the `candidates` that were tried, the best first.
Record = dict[str, Any]


class Tuned(NamedTuple):
    choice: AgentChoice
    baseline: Baseline
    record: Record


def tune(choices: Sequence[AgentChoice], task_set: TaskSet, store: JobStore) -> list[Tuned]:
    """Give each agent the values with the least mean regret, or else the most return."""
    named = {f"tuning-{number}": choice for number, choice in enumerate(choices)}
    jobs = {
        name: partial(tune_agent, each, task_set) for name, each in named.items() if each.open
    }
    records = dict.fromkeys(named, Record()) | kept(jobs, store, "Tuning")
    return [
        Tuned(choice, choice.make(records[name].get("tuned", {})), records[name])
        for name, choice in named.items()
    ]


def kept(
    jobs: Mapping[str, Callable[[], Record]], store: JobStore, title: str
) -> dict[str, Record]:
    """Run the searches that no process has finished."""
    store.make({n: partial(_encoded, job) for n, job in jobs.items()}, title, all_needed=True)
    return {name: json.loads(store.read(name)[0].tobytes()) for name in jobs}


def best_of(
    choices: Sequence[AgentChoice], task_set: TaskSet, workers: int | None = 1
) -> Baseline:
    """Tune each of several agents, and return the one that does best."""
    if len(choices) == 1 and not choices[0].open:
        return choices[0].make({})
    jobs = [partial(_trials, each.open, partial(_agent, each), task_set) for each in choices]
    winners = [trials[0] for trials in in_parallel(jobs, workers, "Tuning")]
    best = int(np.argmin([winner.cost for winner in winners]))
    return choices[best].make(winners[best].values)


def tune_agent(choice: AgentChoice, task_set: TaskSet) -> Record:
    return tune_options(choice.open, partial(_agent, choice), task_set)


def tune_options(
    ranges: Ranges, make: Callable[[Values], AgentFactory], task_set: TaskSet
) -> Record:
    trials = _trials(ranges, make, task_set)
    key, sign = (
        ("validation_regret", 1) if task_set.family.has_gaps else ("validation_return", -1)
    )
    tried = [each.values | {key: sign * each.cost, "tasks": each.tasks} for each in trials]
    return {"tuned": trials[0].values, "candidates": tried}


def _trials(
    ranges: Ranges, make: Callable[[Values], AgentFactory], task_set: TaskSet
) -> list[Trial]:
    assert task_set.split == "validation"
    sizes = rounds(task_set.tasks)
    task_sets = [
        replace(task_set, tasks=size, measures_kl=False, part=n) for n, size in enumerate(sizes)
    ]

    def costs(build: AgentFactory, number: int) -> Costs:
        scores = task_sets[number].score(build)
        return scores.regret if task_set.family.has_gaps else -scores.returns

    return search(ranges, lambda values: partial(costs, make(values)), len(sizes))


def _agent(choice: AgentChoice, values: Values) -> AgentFactory:
    return choice.make(values).build


def _encoded(job: Callable[[], Record]) -> list[UInt8[np.ndarray, " byte"]]:
    return [np.frombuffer(json.dumps(job()).encode(), np.uint8)]
