"""Rolling out a mix of collectors on fresh tasks, and labelling the histories."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.errors import InputError
from baselines.priors.base import BanditPrior
from baselines.protocol import AgentFactory, Problem
from data_gen import labels
from data_gen.history import History
from data_gen.rollout import rollout
from data_gen.tasks.base import Family


class Collector(NamedTuple):
    name: str
    weight: float
    build: AgentFactory


class Examples(NamedTuple):
    """One labelled history per task."""

    history: History
    optimal: Bool[np.ndarray, "task step state action"]
    # The prefixes to train on, in steps.
    context_lengths: Int[np.ndarray, "task context"]
    # P(a* | prefix), if asked for.
    posterior: Float[np.ndarray, "task context arm"] | None

    def take(self, rows: Int[np.ndarray, " row"]) -> "Examples":
        return Examples(
            History(*(column[rows] for column in self.history)),
            self.optimal[rows],
            self.context_lengths[rows],
            None if self.posterior is None else self.posterior[rows],
        )


@dataclass(frozen=True)
class Source:
    """A distribution over labelled histories."""

    family: Family
    problem: Problem
    collectors: tuple[Collector, ...]
    labels: Literal["optimal", "posterior"] = "optimal"
    contexts: int = 32

    def __post_init__(self) -> None:
        if self.labels == "posterior" and not isinstance(self.problem.prior, BanditPrior):
            raise InputError(
                "the posterior over a* can be computed only for bandits; "
                "use data.labels=optimal"
            )

    def collect(self, count: int, rng: np.random.Generator) -> list[tuple[str, Examples]]:
        """Share `count` tasks at random among the collectors; return each one's part."""
        weights = np.array([collector.weight for collector in self.collectors])
        shares = rng.multinomial(count, weights / weights.sum())
        return [
            (collector.name, self._collect_with(collector.build, int(share), rng))
            for collector, share in zip(self.collectors, shares, strict=True)
            if share
        ]

    def _collect_with(
        self, build: AgentFactory, count: int, rng: np.random.Generator
    ) -> Examples:
        task_rng, agent_rng, world_rng, label_rng = rng.spawn(4)
        tasks = self.family.sample(count, task_rng)
        history = History.blank(count, self.problem.spaces, self.problem.steps)
        agent = build(self.problem, count, agent_rng)
        rollout(tasks, agent, self.problem, world_rng, [history.record])
        lengths = labels.draw_context_lengths(count, self.contexts, self.problem, label_rng)
        posterior = None
        if self.labels == "posterior":
            posterior = labels.posterior_labels(history, lengths, self.problem)
        return Examples(history, labels.optimal_actions(tasks), lengths, posterior)
