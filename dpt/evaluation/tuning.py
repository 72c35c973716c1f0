"""Choosing the baselines' options and the model's temperature, on validation tasks only."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from baselines.protocol import AgentFactory
from baselines.ranges import Ranges
from data_gen.io.jobs import JobFolder
from dpt.config.agents import AgentChoice
from dpt.evaluation.scoring import AnyTaskSet
from dpt.evaluation.search import Costs, Trial, Values, rounds, search

# The chosen values as `tuned`, and all the `candidates` that were tried, the best first.
Record = dict[str, Any]
# Returns what the task set plays: for single steps, an `AgentFactory`.
Make = Callable[[Values], Any]


def tune(
    searches: Mapping[str, tuple[Ranges, Make]],
    task_set: AnyTaskSet,
    jobs: JobFolder,
    title: str,
) -> dict[str, Record]:
    """Find the values with the least mean regret, or else the most return, for each name.

    One with no ranges gets an empty record.
    """
    due = {n: partial(_record, *each, task_set) for n, each in searches.items() if each[0]}
    jobs.run(due, title, all_needed=True)
    return {name: json.loads(jobs.read(name)) if name in due else {} for name in searches}


def baseline_with(choice: AgentChoice, values: Values) -> AgentFactory:
    return choice.make(values).build


def _record(ranges: Ranges, make: Make, task_set: AnyTaskSet) -> bytes:
    trials = ranked_trials(ranges, make, task_set)
    key, sign = task_set.objective
    tried = [each.values | {key: sign * each.cost, "tasks": each.tasks} for each in trials]
    return json.dumps({"tuned": trials[0].values, "candidates": tried}).encode()


def ranked_trials(
    ranges: Ranges, make: Make, task_set: AnyTaskSet, prefers_first: bool = False
) -> list[Trial]:
    """Return all the values that the search tried, the best first."""
    assert task_set.split == "validation"
    sizes = rounds(task_set.tasks)
    task_sets = [task_set.for_round(number, size) for number, size in enumerate(sizes)]

    def costs(build: Any, number: int) -> Costs:
        return task_sets[number].costs(build)

    return search(
        ranges, lambda values: partial(costs, make(values)), len(sizes), prefers_first
    )
