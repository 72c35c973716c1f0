"""A recipe's agents: a baseline, and the candidates for its constants."""

import itertools
from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from baselines.errors import InputError
from baselines.protocol import Agent, Baseline, Problem
from baselines.registry import AGENTS
from data_gen.demonstrations import DEMONSTRATORS, Demonstrator
from data_gen.own_agent import OwnAgent
from data_gen.own_code import is_import_path, typed
from dpt.config.checking import as_section, construct, suggest

# The model's name in every result.
MODEL = "dpt"
# The key for what was found in outside code or files. A recipe's own value for it is ignored.
FACTS = "facts"
KINDS = AGENTS | DEMONSTRATORS


@dataclass(frozen=True)
class AgentChoice:
    """Evaluation picks the best of the candidates; data collection mixes them all."""

    label: str
    kind: str
    candidates: tuple[Baseline, ...]

    @classmethod
    def parse(cls, label: str, settings: Any) -> Self:
        """A constant with a list of values, or left to its default grid, is open."""
        values = as_section(settings, f"agents.{label}")
        kind = str(values.pop("kind", label))
        values.pop(FACTS, None)
        if label.lower() == MODEL:
            raise InputError(f"{MODEL} is the model's name; pass --model DIR to include it")
        if is_import_path(kind):
            points = _points(typed(values))
            if not all(isinstance(v, Hashable) for point in points for v in point.values()):
                raise InputError(f"the options of agents.{label} must be numbers or text")
            candidates: tuple[Baseline, ...] = tuple(
                OwnAgent(kind, tuple(point.items())) for point in points
            )
        elif (kind := kind.lower()) in KINDS:
            points = _points({**KINDS[kind]().tuning_grid(), **values})
            candidates = tuple(construct(KINDS[kind], p, f"agents.{label}") for p in points)
        else:
            raise InputError(f"unknown agent {kind}; {suggest(kind, KINDS)}")
        if not candidates:
            raise InputError(f"agents.{label} has an empty list of values")
        return cls(label, kind, candidates)

    def settings(self) -> dict[str, Any]:
        """Return every option, as `parse` reads it."""
        candidates = [options_of(candidate) for candidate in self.candidates]
        settings: dict[str, Any] = {"kind": self.kind}
        for key in candidates[0]:
            values = list(dict.fromkeys(candidate[key] for candidate in candidates))
            settings[key] = values if len(values) > 1 else values[0]
        if isinstance(first := self.candidates[0], OwnAgent):
            settings[FACTS] = {"fingerprint": first.fingerprint()}
        return settings

    def open_values(self, candidate: Baseline) -> dict[str, Any]:
        """Return a candidate's values for the constants in which the candidates differ."""
        settings, values = self.settings(), options_of(candidate)
        return {key: value for key, value in values.items() if isinstance(settings[key], list)}

    def check_fit(self, problem: Problem, family: str, collects: bool = False) -> None:
        for candidate in self.candidates:
            try:
                if collects and isinstance(candidate, Demonstrator):
                    candidate.check(problem)
                else:
                    sample_agent(candidate, problem)
            except InputError as error:
                raise InputError(f"agent {self.label} does not fit {family}: {error}") from None


def options_of(baseline: Any) -> dict[str, Any]:
    return dict(baseline.options) if isinstance(baseline, OwnAgent) else asdict(baseline)


def _points(grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    axes = [v if isinstance(v, list | tuple) else [v] for v in grid.values()]
    return [dict(zip(grid, point, strict=True)) for point in itertools.product(*axes)]


def sample_agent(baseline: Baseline, problem: Problem) -> Agent:
    """Build one learner, to learn whether it fits and how it describes itself."""
    return baseline.build(problem, 1, np.random.default_rng(0))
