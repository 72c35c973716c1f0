"""Rolling out a mix of collectors on fresh tasks, and labelling the histories."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from baselines.errors import InputError
from baselines.protocol import Problem, Transition
from data_gen.demonstrations import Demonstrator, Player, stage
from data_gen.history import History
from data_gen.labels.base import Columns, Labels, Plan, Run
from data_gen.labels.optimal import OPTIMAL, require_optimum
from data_gen.rollout import Recorder, rollout
from data_gen.tasks.base import Family, Split


class Collector(NamedTuple):
    name: str
    weight: float
    player: Player


@dataclass(frozen=True)
class Source:
    """A distribution over labelled histories."""

    family: Family
    problem: Problem
    collectors: tuple[Collector, ...]
    labels: Labels = OPTIMAL
    contexts: int = 32
    # Collectors run this many times as long, and the first of so many episodes is kept.
    stride: int = 1

    def __post_init__(self) -> None:
        if self.stride > 1 and self.problem.spaces.horizon is None:
            raise InputError("data.stride skips episodes, and this task has none")
        demonstrators = (c.name for c in self.collectors if isinstance(c.player, Demonstrator))
        plan = Plan(self.family, self.problem, self.stride, next(demonstrators, None))
        if plan.demonstrator:
            require_optimum(self.family)
        self.labels.check(plan)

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
        lengths = draw_context_lengths(count, self.contexts, problem, label_rng)
        history = History.blank(count, problem.spaces, problem.steps)
        if abs(problem.reward_origin) > 1e3 * problem.reward_span:
            # Single precision would spend its digits on the origin.
            history = history._replace(reward=history.reward.astype(float))
        by_step: dict[str, list[np.ndarray]] = defaultdict(list)

        def record_the_rest(time: int, transition: Transition) -> None:
            situation = transition.situation
            if situation.actor is not None:
                by_step["actor"].append(situation.actor.astype(np.int32))
            if problem.ends_early:
                by_step["active"].append(situation.active)
                by_step["terminated"].append(transition.terminated)
            labeller.record(time, transition)
            if situation.action_features is not None and not problem.hidden_features:
                by_step["action_features"].append(situation.action_features.astype(np.float32))

        whole_run = replace(problem, steps=problem.steps * self.stride)
        extra = problem.spaces.period * self.labels.extra_episodes
        told = replace(problem, steps=whole_run.steps + extra)
        world, agent = stage(player, told, tasks, agent_rng)
        run = Run(self.family, problem, tasks, agent, history, lengths, label_rng, by_step)
        labeller = self.labels.start(run)
        recorder = self._strided([history.record, record_the_rest])
        rollout(world, agent, whole_run, world_rng, [recorder])

        episodes = problem.steps // problem.episode_steps
        return {
            **{name: column for name, column in history._asdict().items() if column.size},
            **{name: np.stack(values, axis=1) for name, values in by_step.items()},
            "episode_lengths": np.full((count, episodes), problem.episode_steps, np.int32),
            "context_lengths": lengths,
            **labeller.column(),
        }

    def _strided(self, recorders: Sequence[Recorder]) -> Recorder:
        period = self.problem.spaces.period

        def record(time: int, transition: Transition) -> None:
            kept, step = divmod(time, period * self.stride)
            if step < period:
                for recorder in recorders:
                    recorder(kept * period + step, transition)

        return record


def draw_context_lengths(
    tasks: int, count: int, problem: Problem, rng: np.random.Generator
) -> Int[np.ndarray, "task context"]:
    """Draw prefixes of whole episodes, from none to all but the last, in steps.

    Half are log-uniform, because beliefs change fastest early on. Half are uniform,
    because most of a run is spent late.
    """
    period = problem.spaces.period
    episodes = problem.steps // period
    u = rng.random((tasks, count))
    log_uniform = rng.random((tasks, count)) < 0.5
    drawn = np.where(log_uniform, (episodes + 1) ** u - 1, episodes * u)
    return period * np.sort(drawn.astype(np.int32), axis=-1)
