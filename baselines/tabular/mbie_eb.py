"""Model-based interval estimation with an exploration bonus (Strehl and Littman 2008)."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from baselines.options import options
from baselines.protocol import Agent, Baseline, Grid, Problem
from baselines.tabular.optimism import optimistic_mdps
from baselines.tabular.planner import ModelPlanner, planning_discount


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

    def tuning_grid(self) -> Grid:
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
        model = partial(
            optimistic_mdps,
            beta=self.beta(problem),
            max_reward=problem.max_reward,
            known_after=1,
        )
        every_step = self.update == "step"
        return ModelPlanner(
            problem, tasks, rng, model, self.discount, every_step, self.max_samples
        )
