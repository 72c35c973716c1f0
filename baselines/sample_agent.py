"""Posterior sampling, and its greedy and sharpened forms, over a sample of tasks."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.choice import argmax
from baselines.compiling import njit
from baselines.errors import InputError
from baselines.planning import Tables
from baselines.priors.sampled import Candidates, keys_of
from baselines.protocol import Problem, Situation, Transition
from baselines.sample_weights import Weights

# The option `prior` that asks for the sample.
SAMPLE = "sample"


class Support(NamedTuple):
    """How well the sample stood for each run's posterior, as the run ended."""

    # 1/Σw², or zero where every sampled task was ruled out.
    effective_size: Float[np.ndarray, " task"]
    # Whether the run's own task was among the candidates.
    is_sampled: Bool[np.ndarray, " task"]


class SampleAgent:
    """Takes the action with the least mean gap in `draws` tasks from the posterior.

    It draws at every step, or else as an episode starts or, without resets, a count doubles.
    """

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        draws: int = 1,
        sharpness: float = 1.0,
        every_step: bool = False,
    ) -> None:
        spaces = problem.spaces
        is_finite = spaces.observation_kind == "index" and not spaces.actors
        problem.require(is_finite and not spaces.action_features, "a bandit or a finite MDP")
        if problem.drifts:
            raise InputError("it needs means that stay as they are, and these drift")
        if problem.sample is None:
            raise InputError("it needs a written prior, or a sample of the family's tasks")
        self.sample = problem.sample
        size = problem.sample.size()
        self.rng = rng
        self.sharpness = sharpness
        self.horizon = spaces.horizon
        self.weights = Weights(problem, tasks, size)
        self.drawn = np.zeros((tasks, draws), np.int64)
        self.counts = np.zeros((tasks, spaces.states, spaces.actions))
        self.redraw_at = np.zeros_like(self.counts)
        self.every_step = every_step or spaces.is_bandit
        usual = "every episode" if self.horizon else "when a count doubles"
        self.updates = "every step" if self.every_step else usual
        self.prior = f"true: a sample of {size:,} tasks"

    @cached_property
    def candidates(self) -> Candidates:
        """An agent that is built only to learn whether it fits never draws them."""
        candidates = self.sample.candidates()
        self.weights.fill(candidates)
        return candidates

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        gaps = self.candidates.gaps[situation.step if self.horizon else 0]
        due = self._due(situation)
        self.drawn[due] = self.weights.draw(due, self.drawn.shape[1], self.sharpness, self.rng)
        return argmax(_advantages(gaps, situation.observation, self.drawn), self.rng)

    def observe(self, transition: Transition) -> None:
        # A given history is observed before any action, so the candidates may not be drawn yet.
        _ = self.candidates
        seen = transition.situation
        self.weights.update(transition, self.rng)
        self.counts[np.arange(len(seen.active)), seen.observation, transition.action] += 1

    def support(self, played: Tables | None) -> Support:
        """For an evaluator, who knows the tasks that were `played`.

        Copies of a candidate count separately only in a run whose own task is sampled:
        many copies of one that is merely similar are still one guess.
        """
        known = self.candidates
        tasks = len(self.drawn)
        keys = None if played is None else keys_of(played)
        sizes = np.zeros(tasks)
        is_sampled = np.zeros(tasks, bool)
        for task in np.flatnonzero(~self.weights.refuted).tolist():
            held, weights = self.weights.posterior(task)
            is_sampled[task] = keys is not None and keys[task] in known.keys[held]
            copies = known.copies[held] if is_sampled[task] else 1
            sizes[task] = 1 / np.sum(weights**2 / copies)
        return Support(sizes, is_sampled)

    def _due(self, situation: Situation) -> Bool[np.ndarray, " task"]:
        if self.every_step or self.horizon:
            return situation.active & (self.every_step or situation.step == 0)
        due = np.asarray((self.counts >= self.redraw_at).any(axis=(1, 2)))
        self.redraw_at[due] = np.maximum(2 * self.counts[due], 1)
        return due


@njit(boundscheck=True)
def _advantages(
    gaps: Float[np.ndarray, "state action candidate"],
    state: Int[np.ndarray, " task"],
    drawn: Int[np.ndarray, "task draw"],
) -> Float[np.ndarray, "task action"]:
    """Return Q* − V* in each task's state, summed over its draws."""
    totals = np.zeros((len(drawn), gaps.shape[1]))
    for task in range(len(drawn)):
        for candidate in drawn[task]:
            for action in range(gaps.shape[1]):
                totals[task, action] -= gaps[state[task], action, candidate]
    return totals
