"""Rolling out a mix of collectors on fresh tasks, and labelling the histories."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Shaped

from baselines.errors import InputError
from baselines.priors.base import BanditPrior
from baselines.protocol import AgentFactory, Problem, Transition
from data_gen import labels
from data_gen.history import History
from data_gen.rollout import rollout
from data_gen.tasks.base import Family
from data_gen.tasks.tabular import TabularTasks


class Collector(NamedTuple):
    name: str
    weight: float
    build: AgentFactory


Columns = dict[str, Shaped[np.ndarray, "task ..."]]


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
                "the posterior over a* can be computed only for bandits with independent arms; "
                "use data.labels=optimal"
            )

    def collect(self, count: int, rng: np.random.Generator) -> list[tuple[str, Columns]]:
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
    ) -> Columns:
        problem = self.problem
        task_rng, agent_rng, world_rng, label_rng = rng.spawn(4)
        tasks = self.family.sample(count, task_rng)
        history = History.blank(count, problem.spaces, problem.steps)
        by_step: dict[str, list[np.ndarray]] = defaultdict(list)

        def record_the_rest(time: int, transition: Transition) -> None:
            situation = transition.situation
            if situation.actor is not None:
                by_step["actor"].append(situation.actor.astype(np.int32))
            if not isinstance(tasks, TabularTasks):
                # Contexts never recur, so each is labelled as it passes.
                by_step["optimal_arms"].append(tasks.gaps_at(situation) == 0)
                if situation.action_features is not None:
                    by_step["action_features"].append(
                        situation.action_features.astype(np.float32)
                    )

        agent = build(problem, count, agent_rng)
        rollout(tasks, agent, problem, world_rng, [history.record, record_the_rest])

        lengths = labels.draw_context_lengths(count, self.contexts, problem, label_rng)
        episodes = problem.steps // problem.episode_steps
        columns = {
            **history._asdict(),
            **{name: np.stack(values, axis=1) for name, values in by_step.items()},
            "episode_lengths": np.full((count, episodes), problem.episode_steps, np.int32),
            "context_lengths": lengths,
        }
        if isinstance(tasks, TabularTasks):
            columns["optimal"] = labels.optimal_actions(tasks)
        if self.labels == "posterior":
            columns["posterior"] = labels.posterior_labels(history, lengths, problem)
        return columns
