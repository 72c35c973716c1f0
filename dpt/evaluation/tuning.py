"""Choosing the baselines' constants, on validation tasks only."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from baselines.protocol import Baseline
from data_gen.parallel import in_parallel
from dpt.config.agents import AgentChoice
from dpt.evaluation.pieces import Pieces
from dpt.evaluation.scoring import Arena


class Tuned(NamedTuple):
    choice: AgentChoice
    baseline: Baseline
    # The open constants' chosen values, and every candidate's validation regret.
    record: dict[str, Any]


def tune(choices: Sequence[AgentChoice], arena: Arena, pieces: Pieces) -> list[Tuned]:
    """Pick each agent's candidate with the least mean regret, or else the most return."""
    assert arena.split == "validation"
    contenders = [c for each in choices if len(each.candidates) > 1 for c in each.candidates]
    jobs = {f"candidate-{i}": partial(_cost, arena, c) for i, c in enumerate(contenders)}
    pieces.make(jobs, "Tuning", all_needed=True)
    costs = {c: pieces.read(name)[0].item() for c, name in zip(contenders, jobs, strict=True)}
    return [_best(choice, costs, arena.family.has_gaps) for choice in choices]


def best_of(candidates: Sequence[Baseline], arena: Arena, workers: int | None) -> Baseline:
    """Choose among the candidates of any agents."""
    assert arena.split == "validation"
    if len(candidates) == 1:
        return candidates[0]
    jobs = [partial(_cost, arena, candidate) for candidate in candidates]
    return candidates[int(np.argmin(list(in_parallel(jobs, workers, "Tuning"))))]


def _cost(arena: Arena, candidate: Baseline) -> list[np.ndarray]:
    scores = arena.score(candidate.build)
    return [(scores.regret if arena.family.has_gaps else -scores.returns).mean(keepdims=True)]


def _best(choice: AgentChoice, costs: dict[Baseline, float], by_regret: bool) -> Tuned:
    if len(choice.candidates) == 1:
        return Tuned(choice, choice.candidates[0], {})
    key, sign = ("validation_regret", 1) if by_regret else ("validation_return", -1)
    tried = [choice.open_values(c) | {key: sign * costs[c]} for c in choice.candidates]
    best = min(choice.candidates, key=costs.__getitem__)
    return Tuned(choice, best, {"tuned": choice.open_values(best), "candidates": tried})
