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
from data_gen.parallel import in_parallel
from dpt.config.agents import AgentChoice
from dpt.evaluation.pieces import Pieces
from dpt.evaluation.scoring import Arena
from dpt.evaluation.search import Costs, Trial, Values, rounds, search

# The chosen values as `tuned`, and all the `candidates` that were tried, the best first.
Record = dict[str, Any]


class Tuned(NamedTuple):
    choice: AgentChoice
    baseline: Baseline
    record: Record


def tune(choices: Sequence[AgentChoice], arena: Arena, pieces: Pieces) -> list[Tuned]:
    """Give each agent the values with the least mean regret, or else the most return."""
    named = {f"tuning-{number}": choice for number, choice in enumerate(choices)}
    jobs = {name: partial(tune_agent, each, arena) for name, each in named.items() if each.open}
    records = dict.fromkeys(named, Record()) | kept(jobs, pieces, "Tuning")
    return [
        Tuned(choice, choice.make(records[name].get("tuned", {})), records[name])
        for name, choice in named.items()
    ]


def kept(
    jobs: Mapping[str, Callable[[], Record]], pieces: Pieces, title: str
) -> dict[str, Record]:
    """Run the searches that no process has finished."""
    pieces.make({n: partial(_encoded, job) for n, job in jobs.items()}, title, all_needed=True)
    return {name: json.loads(pieces.read(name)[0].tobytes()) for name in jobs}


def best_of(choices: Sequence[AgentChoice], arena: Arena, workers: int | None = 1) -> Baseline:
    """Tune each of several agents, and return the one that does best."""
    if len(choices) == 1 and not choices[0].open:
        return choices[0].make({})
    jobs = [partial(_trials, each.open, partial(_agent, each), arena) for each in choices]
    winners = [trials[0] for trials in in_parallel(jobs, workers, "Tuning")]
    best = int(np.argmin([winner.cost for winner in winners]))
    return choices[best].make(winners[best].values)


def tune_agent(choice: AgentChoice, arena: Arena) -> Record:
    return tune_options(choice.open, partial(_agent, choice), arena)


def tune_options(
    ranges: Ranges, make: Callable[[Values], AgentFactory], arena: Arena
) -> Record:
    trials = _trials(ranges, make, arena)
    key, sign = ("validation_regret", 1) if arena.family.has_gaps else ("validation_return", -1)
    tried = [each.values | {key: sign * each.cost, "tasks": each.tasks} for each in trials]
    return {"tuned": trials[0].values, "candidates": tried}


def _trials(
    ranges: Ranges, make: Callable[[Values], AgentFactory], arena: Arena
) -> list[Trial]:
    assert arena.split == "validation"
    sizes = rounds(arena.tasks)
    arenas = [
        replace(arena, tasks=size, measures_kl=False, part=n) for n, size in enumerate(sizes)
    ]

    def costs(build: AgentFactory, number: int) -> Costs:
        scores = arenas[number].score(build)
        return scores.regret if arena.family.has_gaps else -scores.returns

    return search(ranges, lambda values: partial(costs, make(values)), len(sizes))


def _agent(choice: AgentChoice, values: Values) -> AgentFactory:
    return choice.make(values).build


def _encoded(job: Callable[[], Record]) -> list[UInt8[np.ndarray, " byte"]]:
    return [np.frombuffer(json.dumps(job()).encode(), np.uint8)]
