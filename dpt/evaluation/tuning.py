"""Choosing the baselines' options and the model's temperature, on validation tasks only."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from baselines.protocol import AgentFactory
from baselines.ranges import Ranges
from data_gen.io.jobs import JobFolder
from dpt.config.agents import AgentChoice
from dpt.evaluation.scoring import TaskSet
from dpt.evaluation.search import Costs, Trial, Values, rounds, search

# The chosen values as `tuned`, and all the `candidates` that were tried, the best first.
Record = dict[str, Any]
Make = Callable[[Values], AgentFactory]


def tune(
    searches: Mapping[str, tuple[Ranges, Make]], task_set: TaskSet, jobs: JobFolder, title: str
) -> dict[str, Record]:
    """Find the values with the least mean regret, or else the most return, for each name.

    One with no ranges gets an empty record.
    """
    due = {n: partial(_record, *each, task_set) for n, each in searches.items() if each[0]}
    jobs.run(due, title, all_needed=True)
    return {name: json.loads(jobs.read(name)) if name in due else {} for name in searches}


def baseline_with(choice: AgentChoice, values: Values) -> AgentFactory:
    return choice.make(values).build


def record_of(trials: Sequence[Trial], key: str, sign: int = 1) -> Record:
    tried = [each.values | {key: sign * each.cost, "tasks": each.tasks} for each in trials]
    return {"tuned": trials[0].values, "candidates": tried}


def _record(ranges: Ranges, make: Make, task_set: TaskSet) -> bytes:
    measure = (
        ("validation_regret", 1) if task_set.family.has_gaps else ("validation_return", -1)
    )
    return json.dumps(record_of(ranked_trials(ranges, make, task_set), *measure)).encode()


def ranked_trials(ranges: Ranges, make: Make, task_set: TaskSet) -> list[Trial]:
    """Return all the values that the search tried, the best first."""
    assert task_set.split == "validation"
    sizes = rounds(task_set.tasks)
    task_sets = [
        replace(task_set, tasks=size, measures_kl=False, part=n) for n, size in enumerate(sizes)
    ]

    def costs(build: AgentFactory, number: int) -> Costs:
        scores = task_sets[number].score(build)
        return scores.regret if task_set.family.has_gaps else -scores.returns

    return search(ranges, lambda values: partial(costs, make(values)), len(sizes))
