"""Model-based interval estimation with an exploration bonus (Strehl and Littman 2008)."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from numba import njit
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from baselines.options import options
from baselines.planning import MDPs
from baselines.protocol import Agent, Baseline, Problem, Transition
from baselines.tabular.planner import ModelPlanner, planning_discount
from baselines.tally import Tally


@options
class MBIEEB(Baseline):
    """Act greedily on Q = r̂ + β/√n + γ·P̂·max Q."""

    # C in β = C·Rmax, or "theory" for the β of the PAC analysis.
    bonus: NonNegativeFloat | Literal["theory"] = 0.1
    # By default, episodic tasks are planned to their horizon, and others with γ = 0.95.
    discount: Annotated[float, Field(ge=0, lt=1)] | None = None
    # Without resets it always replans at every step.
    update: Literal["episode", "step"] = "episode"
    # The analysis's m: only each pair's first m samples are kept. By default, all are.
    max_samples: PositiveInt | None = None
    # Rmax; by default the family's. Worth tuning where rewards are unbounded.
    max_reward: PositiveFloat | None = None
    # The failure probability in the theoretical β.
    delta: Annotated[float, Field(gt=0, lt=1)] = 0.05

    def tuning_grid(self) -> dict[str, tuple[float, ...]]:
        return {"bonus": (0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.6)}

    def beta(self, problem: Problem) -> float:
        """Return β. In theory it is Rmax/(1 − γ)·√(½ ln(2·S·A·m/δ)), with H for
        1/(1 − γ) when planning to a horizon."""
        if self.bonus != "theory":
            return self.bonus * problem.max_reward
        spaces, discount = problem.spaces, planning_discount(problem, self.discount)
        lookahead = spaces.period if discount is None else 1 / (1 - discount)
        samples = spaces.states * spaces.actions * (self.max_samples or problem.steps)
        confidence = math.sqrt(0.5 * math.log(2 * samples / self.delta))
        return problem.max_reward * lookahead * confidence

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        problem = replace(problem, max_reward=self.max_reward or problem.max_reward)
        return _MBIEEBAgent(problem, tasks, rng, self)


@njit(cache=True)
def optimistic_mdps(tally: Tally, beta: float, max_reward: float) -> MDPs:
    """Return the empirical MDPs with bonuses, plus a last state that pays Rmax for ever.

    Untried pairs lead there, which holds their value at Rmax/(1 − γ), or at Rmax times
    the steps left.
    """
    tasks, states, actions = tally.counts.shape
    transitions = np.zeros((tasks, states + 1, actions, states + 1))
    rewards = np.full((tasks, states + 1, actions), float(max_reward))
    for task in range(tasks):
        for s in range(states + 1):
            for a in range(actions):
                n = tally.counts[task, s, a] if s < states else 0
                if n == 0:
                    transitions[task, s, a, states] = 1
                    continue
                rewards[task, s, a] = tally.reward_sums[task, s, a] / n + beta / math.sqrt(n)
                for s_next in range(states):
                    transitions[task, s, a, s_next] = tally.next_counts[task, s, a, s_next] / n
    return MDPs(transitions, rewards)


class _MBIEEBAgent(ModelPlanner):
    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, settings: MBIEEB
    ) -> None:
        beta = settings.beta(problem)
        model = partial(optimistic_mdps, beta=beta, max_reward=problem.max_reward)
        every_step = settings.update == "step"
        super().__init__(problem, tasks, rng, model, settings.discount, every_step)
        self.max_samples = settings.max_samples

    def observe(self, transition: Transition) -> None:
        if self.max_samples is not None:
            situation = transition.situation
            seen = self.tally.counts[self.rows, situation.observation, transition.action]
            kept = situation.active & (seen < self.max_samples)
            transition = replace(transition, situation=replace(situation, active=kept))
        super().observe(transition)
