"""UCBVI (Azar, Osband and Munos 2017).

The paper's agent is told the rewards. Ours may not be, and uses their empirical means.
"""

import math
from typing import Literal

import numpy as np
from jaxtyping import Float

from baselines.compiling import njit
from baselines.options import options
from baselines.protocol import Agent, Problem, Transition
from baselines.tabular.confidence import ConfidenceBaseline, EpisodicOptimist


@options
class UCBVI(ConfidenceBaseline):
    """Value iteration with a Hoeffding or Bernstein bonus, never raising a value."""

    form: Literal["hoeffding", "bernstein"] = "bernstein"

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        return _UCBVIAgent(problem, tasks, rng, self)


class _UCBVIAgent(EpisodicOptimist):
    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, settings: UCBVI
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.settings = settings
        # N′: how often each step has led to each state.
        self.arrivals = np.zeros(self.q.shape[:3])

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        seen = transition.situation
        self.arrivals[self.rows, seen.step, transition.next_observation] += seen.active

    def plan(self) -> None:
        tally = self.tally
        settings = self.settings
        pairs = tally.counts[0].size
        _tighten(
            self.q,
            tally.counts,
            self.problem.in_unit_range(tally).mean_rewards(),
            tally.frequencies(),
            self.arrivals,
            log_term=math.log(5 * pairs * self.problem.steps / settings.delta),
            multiplier=settings.bonus,
            bernstein=settings.form == "bernstein",
        )


@njit()
def _tighten(
    q: Float[np.ndarray, "task step state action"],
    counts: Float[np.ndarray, "task state action"],
    rewards: Float[np.ndarray, "task state action"],
    transitions: Float[np.ndarray, "task state action next_state"],
    arrivals: Float[np.ndarray, "task step state"],
    log_term: float,
    multiplier: float,
    bernstein: bool,
) -> None:
    """Q = min(Q, r̂ + P̂·V + bonus), from the last step back.

    Hoeffding's bonus is 7·H·L/√n, with the log term L = ln(5·S·A·T/δ). Bernstein's is
    √(8·L·Var V/n) + 14·H·L/(3n) + √(8·P̂·c/n), with the correction
    c(s′) = min(100²·H³·S²·A·L²/N′(s′), H²).
    """
    tasks, horizon, states, actions = q.shape
    numerator = 100**2 * horizon**3 * states**2 * actions * log_term**2
    correction = np.empty(states)
    for task in range(tasks):
        values = np.zeros(states)
        for step in range(horizon - 1, -1, -1):
            for y in range(states):
                correction[y] = min(numerator / max(arrivals[task, step, y], 1), horizon**2)
            for s in range(states):
                for a in range(actions):
                    n = counts[task, s, a]
                    if n == 0:
                        continue
                    mean = 0.0
                    square = 0.0
                    mean_correction = 0.0
                    for y in range(states):
                        p = transitions[task, s, a, y]
                        mean += p * values[y]
                        square += p * values[y] ** 2
                        mean_correction += p * correction[y]
                    if bernstein:
                        bonus = (
                            math.sqrt(8 * log_term * max(square - mean**2, 0) / n)
                            + 14 * horizon * log_term / (3 * n)
                            + math.sqrt(8 * mean_correction / n)
                        )
                    else:
                        bonus = 7 * horizon * log_term / math.sqrt(n)
                    bound = rewards[task, s, a] + mean + multiplier * bonus
                    q[task, step, s, a] = min(q[task, step, s, a], bound)
            for s in range(states):
                values[s] = q[task, step, s, 0]
                for a in range(1, actions):
                    values[s] = max(values[s], q[task, step, s, a])
