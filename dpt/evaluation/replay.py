"""Scoring agents on a log.

A learner meets only the rows where the log chose as it does (Li et al. 2011). A policy that
never learns is scored on every row, by importance weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.blind import BlindAgent
from baselines.errors import InputError
from baselines.protocol import Agent, AgentFactory, Situation, StochasticAgent, Transition
from data_gen.rollout import Recorder
from data_gen.seeding import stream
from data_gen.tasks.base import Outcome, Tasks
from dpt.evaluation.bandit_log import Pulls, effective_size
from dpt.evaluation.scoring import BLOCK_TASKS, Scorer, Scores, TaskSet, curve_episodes
from dpt.evaluation.statistics import FRESH
from dpt.evaluation.thinning import FEWEST_EVENTS, Runs, count_events, noise_floor


def is_fixed(agent: Agent) -> bool:
    return agent.updates == "never"


class Weighed(NamedTuple):
    # Their mean is the self-normalised estimate, and their spread its error.
    returns: Float[np.ndarray, " run"]
    effective_size: float
    least_stderr: float


class _Replayed(Tasks):
    """Runs through a uniform log."""

    def __init__(
        self, log: Pulls, keys: np.ndarray, edges: np.ndarray, hidden: np.ndarray | None
    ) -> None:
        self.log = log
        self.keys = keys
        self.hidden = hidden
        self.row = edges[:-1]
        self.end = edges[1:]

    def __len__(self) -> int:
        return len(self.row)

    def reset(self, rng: np.random.Generator) -> None:
        pass

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return self.log.situation(self._checked(self.row), self.hidden)

    def ask(
        self, agent: Agent, rows_differ: bool
    ) -> tuple[Situation, Int[np.ndarray, " task"]]:
        """Where rows show different things, it chooses in each until the log agrees."""
        waiting = active = np.ones(len(self), bool)
        action = np.zeros(len(self), int)
        while True:
            situation = self.situation(0, active)
            action = np.where(waiting, agent.act(situation), action)
            waiting = action != self.log.actions[self.row]
            if not (rows_differ and waiting.any()):
                return situation, action
            self.row = self.row + waiting

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        base = action * len(self.log.actions)
        found = self._checked(self.keys[np.searchsorted(self.keys, base + self.row)] - base)
        self.row, seen = found + 1, self.log.contexts[found]
        # As in simulation, a numbered context leads to itself, and a vector to nothing.
        is_vector = seen.ndim > 1
        return seen * (not is_vector), self.log.rewards[found], np.full(len(self), is_vector)

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        return np.full((len(self), self.log.features.shape[1]), np.nan)

    def _checked(self, rows: Int[np.ndarray, " task"]) -> Int[np.ndarray, " task"]:
        if (rows >= self.end).any():
            raise InputError(
                "a run found no row left for its arm, so some arm had less chance in part of "
                "the log than the log says; was it sorted?"
            )
        return rows


@dataclass(frozen=True, kw_only=True)
class ReplayTaskSet(TaskSet):
    log: Pulls
    runs: Runs
    fingerprint: str

    def protocol(self) -> dict[str, Any]:
        # Another seed meets the same rows, so it must not merge as if it met new tasks.
        found = {"replay": self.runs.remark, "log": self.fingerprint, "seed": self.seed}
        floor = {"least_stderr": self.runs.least_stderr} if self.runs.least_stderr else {}
        size = {"effective_sample_size": self.runs.effective_size}
        return super().protocol() | found | size | floor

    def draw_block(
        self, block: int
    ) -> tuple[_Replayed, np.random.Generator, np.random.Generator]:
        edges = self.runs.edges[block * BLOCK_TASKS :][: BLOCK_TASKS + 1]
        agent_rng, world_rng = stream(self.seed, "replay", block).spawn(2)
        hidden = self._hidden_features(len(edges) - 1, world_rng)
        tasks = _Replayed(*self._uniform, np.searchsorted(self.runs.kept, edges), hidden)
        return tasks, agent_rng, world_rng

    def score_block(self, build: AgentFactory, block: int, *also: Recorder) -> Scores:
        tasks, agent_rng, world_rng = self.draw_block(block)
        if is_fixed(agent := build(self.problem, len(tasks), agent_rng)):
            return self._unchanging(
                self.weigh(build).returns[block * BLOCK_TASKS :][:BLOCK_TASKS]
            )
        scorer = Scorer(tasks, self.problem, self.epsilons)
        rows_differ = not self.problem.spaces.is_bandit or self.log.features.size > 0
        for time in range(self.problem.steps):
            situation, action = tasks.ask(agent, rows_differ)
            seen, reward, ended = tasks.step(action, world_rng)
            transition = Transition(situation, action, reward, seen, ended, ~ended)
            for record in (scorer.record, *also):
                record(time, transition)
            agent.observe(transition)
        return scorer.scores()

    def weigh(self, build: AgentFactory) -> Weighed:
        """Self-normalised importance sampling (Swaminathan and Joachims 2015), for all runs."""
        log = self.log
        starts = self.runs.edges[:-1]
        sizes = np.diff(self.runs.edges)
        agent_rng, world_rng = stream(self.seed, "replay", "weights").spawn(2)
        agent = build(self.problem, len(sizes), agent_rng)
        runs = np.arange(len(sizes))
        hidden = self._hidden_features(len(sizes), world_rng)
        chances = np.zeros(sizes.sum())
        for offset in range(sizes.max()):
            rows = starts + np.minimum(offset, sizes - 1)
            situation = log.situation(rows, hidden)
            logged = log.actions[rows]
            if isinstance(agent, BlindAgent):
                chances[rows] = agent.weights[runs, logged] / agent.weights.sum(axis=1)
            elif isinstance(agent, StochasticAgent):
                chances[rows] = agent.action_probabilities(situation)[runs, logged]
            else:
                chances[rows] = agent.act(situation) == logged
        # Each run counts the same, whatever its number of rows.
        weights = chances / log.propensities / (sizes * len(sizes)).repeat(sizes)
        if not (total := weights.sum()):
            raise InputError(
                "a fixed policy never chose as the log did, so it cannot be scored"
            )
        value = weights @ log.rewards / total
        size = effective_size(weights)
        errors = np.add.reduceat(weights * (log.rewards - value), starts) * len(sizes) / total
        # Weights that fall short of 1 by more than chance miss some of the policy's choices.
        least = (
            max(1 - total - 2 * total / size**0.5, 0) * log.rewards.std() * self.problem.steps
        )
        if count_events(log.rewards, size) < FEWEST_EVENTS:
            least = max(least, noise_floor(log.rewards, size, self.problem))
        return Weighed(self.problem.steps * (value + errors), size, float(least))

    def weighing_details(self, build: AgentFactory) -> dict[str, float]:
        _, size, least = self.weigh(build)
        return {"effective_sample_size": size, "least_stderr": least}

    @cached_property
    def _uniform(self) -> tuple[Pulls, Int[np.ndarray, " row+1"]]:
        """The kept rows, and keys by arm and then by row, for finding an arm's next row."""
        log = self.log.take(self.runs.kept)
        rows = len(self.runs.kept)
        last = (self.problem.spaces.actions + 1) * rows
        return log, np.append(np.sort(log.actions * rows + np.arange(rows)), last)

    def _hidden_features(self, runs: int, rng: np.random.Generator) -> np.ndarray | None:
        """A linear bandit's arms have the same features in every task."""
        if not self.problem.hidden_features:
            return None
        return getattr(self.family.sample(runs, rng), "action_features", None)

    def _unchanging(self, returns: Float[np.ndarray, " run"]) -> Scores:
        runs = len(returns)
        points = len(curve_episodes(self.problem))
        curve, kl, mistakes = (
            np.full((runs, *shape), np.nan) for shape in ([points], [], [len(self.epsilons)])
        )
        each = np.tile(returns[:, None] / self.problem.steps, points)
        return Scores(curve, returns, kl, mistakes, each, np.full(runs, FRESH))
