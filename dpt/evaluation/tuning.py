"""Choosing the baselines' constants, on validation tasks only."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from baselines.protocol import Baseline
from data_gen.parallel import in_parallel
from dpt.config.agents import AgentChoice
from dpt.evaluation.scoring import Arena


class Tuned(NamedTuple):
    choice: AgentChoice
    baseline: Baseline
    # The open constants' chosen values, and every candidate's validation regret.
    record: dict[str, Any]


def tune(choices: Sequence[AgentChoice], arena: Arena, workers: int | None) -> list[Tuned]:
    """Pick each agent's candidate with the least mean regret."""
    assert arena.split == "validation"
    contenders = [c for each in choices if len(each.candidates) > 1 for c in each.candidates]
    jobs = [partial(_mean_regret, arena, candidate) for candidate in contenders]
    regrets = dict(zip(contenders, in_parallel(jobs, workers, "Tuning"), strict=True))
    return [_best(choice, regrets) for choice in choices]


def best_of(candidates: Sequence[Baseline], arena: Arena, workers: int | None) -> Baseline:
    """Choose among the candidates of any agents."""
    assert arena.split == "validation"
    if len(candidates) == 1:
        return candidates[0]
    jobs = [partial(_mean_regret, arena, candidate) for candidate in candidates]
    return candidates[np.argmin(list(in_parallel(jobs, workers, "Tuning")))]


def _mean_regret(arena: Arena, candidate: Baseline) -> float:
    return float(arena.score(candidate.build).regret.mean())


def _best(choice: AgentChoice, regrets: dict[Baseline, float]) -> Tuned:
    if len(choice.candidates) == 1:
        return Tuned(choice, choice.candidates[0], {})
    values = [choice.open_values(candidate) for candidate in choice.candidates]
    scores = [regrets[candidate] for candidate in choice.candidates]
    best = int(np.argmin(scores))
    tried = [v | {"validation_regret": s} for v, s in zip(values, scores, strict=True)]
    return Tuned(choice, choice.candidates[best], {"tuned": values[best], "candidates": tried})
