"""Rolling out a mix of collectors on fresh tasks, and labelling the histories."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Shaped

from baselines.errors import InputError
from baselines.protocol import Agent, Problem, Transition
from data_gen.demonstrations import Demonstrator, Player, stage
from data_gen.history import History
from data_gen.labels import learner as labels
from data_gen.labels.learner import Labels
from data_gen.labels.posteriors import posterior_for
from data_gen.rollout import Labeller, Recorder, rollout
from data_gen.tasks.base import Family, Split, Tasks


class Collector(NamedTuple):
    name: str
    weight: float
    player: Player


Columns = dict[str, Shaped[np.ndarray, "task ..."]]


@dataclass(frozen=True)
class Source:
    """A distribution over labelled histories."""

    family: Family
    problem: Problem
    collectors: tuple[Collector, ...]
    labels: Labels = "optimal"
    contexts: int = 32
    # Collectors run this many times as long, and the first of so many episodes is kept.
    stride: int = 1
    # Adds labels of its own, given the tasks and the agent that will play them.
    labeller: Callable[[Tasks, Agent], Labeller] | None = None

    def __post_init__(self) -> None:
        spaces = self.problem.spaces
        if self.stride > 1 and spaces.horizon is None:
            raise InputError("data.stride skips episodes, and this task has none")
        seers = [c.name for c in self.collectors if isinstance(c.player, Demonstrator)]
        if not self.family.has_labels and (self.labels != "learner" or seers):
            raise InputError(
                "this environment has no known a*; use data.labels=learner, and no demonstrator"
            )
        if self.labels == "optimal":
            return
        cause = ""
        if self.labels == "posterior" and not posterior_for(self.problem):
            cause = "it needs independent arms, a Gaussian linear bandit or key_to_door"
        elif self.labels == "posterior" and self.stride > 1:
            cause = "data.stride hides pulls that the collector learned from"
        elif self.labels == "learner" and (spaces.action_features or spaces.actors):
            cause = "it needs one actor and no action features"
        elif seers:
            cause = f"{seers[0]} is not a learner that sees only its own history"
        if cause:
            raise InputError(
                f"data.labels={self.labels} does not fit: {cause}; use data.labels=optimal"
            )

    def collect(
        self, split: Split, count: int, rng: np.random.Generator
    ) -> list[tuple[str, Columns]]:
        """Share `count` tasks at random among the collectors; return each one's part."""
        weights = np.array([collector.weight for collector in self.collectors])
        shares = rng.multinomial(count, weights / weights.sum())
        return [
            (collector.name, self._collect_with(collector.player, split, int(share), rng))
            for collector, share in zip(self.collectors, shares, strict=True)
            if share
        ]

    def _collect_with(
        self, player: Player, split: Split, count: int, rng: np.random.Generator
    ) -> Columns:
        problem = self.problem
        task_rng, agent_rng, world_rng, label_rng = rng.spawn(4)
        tasks = self.family.sample_split(split, count, task_rng)
        lengths = labels.draw_context_lengths(count, self.contexts, problem, label_rng)
        history = History.blank(count, problem.spaces, problem.steps)
        if abs(problem.reward_origin) > 1e3 * problem.reward_span:
            # Single precision would spend its digits on the origin.
            history = history._replace(reward=history.reward.astype(float))
        table = None if self.labels == "learner" else tasks.optimal_table()
        by_step: dict[str, list[np.ndarray]] = defaultdict(list)

        def record_the_rest(time: int, transition: Transition) -> None:
            situation = transition.situation
            if situation.actor is not None:
                by_step["actor"].append(situation.actor.astype(np.int32))
            if self.family.ends_early:
                by_step["active"].append(situation.active)
                by_step["terminated"].append(transition.terminated)
            if table is None and self.labels != "learner":
                # No table can hold a*, so each step is labelled as it passes.
                by_step["optimal_arms"].append(tasks.optimal_at(situation))
            if situation.action_features is not None and not self.family.hidden_features:
                by_step["action_features"].append(situation.action_features.astype(np.float32))

        whole_run = replace(problem, steps=problem.steps * self.stride)
        # A learner's final policy is the one for an episode after its last.
        extra = problem.spaces.period * (self.labels == "learner")
        told = replace(problem, steps=whole_run.steps + extra)
        world, agent = stage(player, told, tasks, agent_rng)
        labellers = [self.labeller(tasks, agent)] if self.labeller else []
        if self.labels == "posterior" and (watch := posterior_for(problem)):
            labellers.append(watch(lengths, problem, label_rng))
        recorders = [history.record, record_the_rest, *(each.record for each in labellers)]
        rollout(world, agent, whole_run, world_rng, [self._strided(recorders)])

        episodes = problem.steps // problem.episode_steps
        columns = {
            **{name: column for name, column in history._asdict().items() if column.size},
            **{name: np.stack(values, axis=1) for name, values in by_step.items()},
            "episode_lengths": np.full((count, episodes), problem.episode_steps, np.int32),
            "context_lengths": lengths,
        }
        if self.labels == "learner" and problem.spaces.observation_kind != "index":
            columns["optimal_arms"] = labels.final_choices(agent, problem, history)
        elif self.labels == "learner":
            table = labels.final_policy(agent, problem, count, self.family.stationary)
        if table is not None:
            columns["optimal"] = table
        for labeller in labellers:
            columns |= labeller.column()
        return columns

    def _strided(self, recorders: Sequence[Recorder]) -> Recorder:
        period = self.problem.spaces.period

        def record(time: int, transition: Transition) -> None:
            kept, step = divmod(time, period * self.stride)
            if step < period:
                for recorder in recorders:
                    recorder(kept * period + step, transition)

        return record
