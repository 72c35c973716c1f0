"""One figure beside its reference, and whether they agree."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from baselines.protocol import Agent, Baseline, Problem
from data_gen.tasks.base import Family
from dpt.config.agents import AgentChoice
from dpt.evaluation.scoring import Arena, Scores
from dpt.evaluation.summary import estimate
from dpt.evaluation.table import with_error


@dataclass(frozen=True)
class Check:
    case: str
    reference: str
    ours: str
    agrees: bool
    # The page's note that explains a known disagreement with a paper.
    note: str = ""

    @property
    def failed(self) -> bool:
        return not self.agrees and not self.note

    def cells(self) -> list[str]:
        differs = f"differs: note {self.note}" if self.note else "**DISAGREES**"
        return [self.case, self.reference, self.ours, "agrees" if self.agrees else differs]


# Called with `quick`, which asks for a version that is small enough for the tests.
Section = Callable[[bool], list[Check]]


def exact(case: str, ours: float, reference: float, digits: int) -> Check:
    shown = min(digits + 1, len(str(reference).partition(".")[2]))
    agrees = abs(ours - reference) < 0.5 * 10**-digits
    return Check(case, f"{reference:.{shown}f}", f"{ours:.{shown}f}", agrees)


def sampled(
    case: str,
    samples: np.ndarray,
    reference: float,
    error: float | None = None,
    runs: int | None = None,
    rounding: float = 0.0,
    note: str = "",
) -> Check:
    """Agree within three combined standard errors, plus the reference's rounding.

    Where the source gives only its number of `runs`, its error follows from our spread.
    """
    ours = estimate(samples)
    if error is None:
        error = samples.std(ddof=1) / math.sqrt(runs) if runs else 0.0
    tolerance = 3 * math.hypot(ours["stderr"], error) + rounding
    shown = f"{reference:,g} ± {error:,.2g}" if 0 < error < 100 else f"{reference:,g}"
    return Check(
        case, shown, with_error(ours), abs(ours["mean"] - reference) <= tolerance, note
    )


def ordered(case: str, *samples: np.ndarray) -> Check:
    """The means must rise, each step by more than three standard errors."""
    found = [estimate(sample) for sample in samples]
    agrees = all(
        b["mean"] - a["mean"] > 3 * math.hypot(a["stderr"], b["stderr"])
        for a, b in pairwise(found)
    )
    return Check(case, "this order", " < ".join(map(with_error, found)), agrees)


@dataclass(frozen=True)
class LowestIndexTies(Baseline):
    """An agent that is random only in its ties, made to break them to the first action."""

    baseline: Baseline

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        always_zero: Any = SimpleNamespace(random=np.zeros)
        return self.baseline.build(problem, tasks, always_zero)


def run(family: Family, baseline: Baseline, tasks: int, episodes: int | None = None) -> Scores:
    return Arena(family, family.problem(episodes), 0, "test", tasks).score(baseline.build)


def tuned(family: Family, kind: str, tasks: int, episodes: int, **settings: object) -> Baseline:
    """Return the agent with the constants that do best on validation tasks."""
    arena = Arena(family, family.problem(episodes), 0, "validation", tasks)
    candidates = AgentChoice.parse(kind, settings).candidates
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda each: arena.score(each.build).regret.mean())
