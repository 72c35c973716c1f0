"""Offline evaluation: read a given context, then play one episode."""

from dataclasses import dataclass, replace

import numpy as np

from baselines.protocol import AgentFactory, Transition
from data_gen.demonstrations import Player, stage
from data_gen.rollout import Recorder, rollout
from dpt.evaluation.scoring import Scorer, Scores, TaskSet


@dataclass(frozen=True, kw_only=True)
class OfflineTaskSet(TaskSet):
    """Every agent reads the same contexts. The smaller ones are prefixes of the largest.

    The points of its scores are the sizes: `curve` holds that one episode's regret,
    which is the suboptimality. The other totals are those of the largest size.
    """

    source: Player
    # In episodes.
    sizes: tuple[int, ...]

    @property
    def scored_steps(self) -> int:
        return len(self.sizes) * self.problem.spaces.period

    def score_block(self, build: AgentFactory, block: int, *also: Recorder) -> Scores:
        tasks, agent_rng, world_rng = self.draw_block(block)
        source_rng, context_rng = world_rng.spawn(2)
        period = self.problem.spaces.period
        longest = replace(self.problem, steps=max(self.sizes) * period)
        context: list[Transition] = []
        if longest.steps:
            staged = stage(self.source, longest, tasks, source_rng)
            rollout(*staged, longest, context_rng, [lambda _, t: context.append(t)])
        else:
            # A bus task's first episode is not scored.
            tasks.reset(context_rng)

        episode = replace(self.problem, steps=period)
        by_size = []
        for size in self.sizes:
            # An agent that plans to the end of its run knows that this episode is the last.
            agent = build(replace(episode, steps=(size + 1) * period), len(tasks), agent_rng)
            for transition in context[: size * period]:
                agent.observe(transition)
            scorer = Scorer(tasks, episode, self.epsilons)
            rollout(tasks, agent, episode, world_rng, [scorer.record, *also])
            by_size.append(scorer.scores())
        return by_size[-1]._replace(
            curve=np.hstack([scores.curve for scores in by_size]),
            episode_returns=np.hstack([scores.episode_returns for scores in by_size]),
        )
