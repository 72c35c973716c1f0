"""Actors that share one posterior (Dimakopoulou and Van Roy 2018).

They differ only in which model an actor follows when its turn comes.
"""

from typing import ClassVar, Literal

import numpy as np
from jaxtyping import Int

from baselines.choice import argmax
from baselines.learner import TallyLearner
from baselines.options import options
from baselines.priors.base import Model, SeededPrior
from baselines.protocol import Agent, Baseline, Problem, Situation
from baselines.ranges import Ranges
from baselines.tabular.conjugate import ConjugateBaseline
from baselines.tabular.planner import Discount, posterior_sampler

Rule = Literal["seed", "hold", "optimism", "resample"]


@options
class SeedSampling(Baseline):
    """Each actor maps its own fixed seed through the current posterior."""

    rule: ClassVar[Rule] = "seed"

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        return _Team(problem, tasks, rng, self.rule)


@options
class ConcurrentPSRL(SeedSampling):
    """Each actor draws one model as it starts, and holds it."""

    rule: ClassVar[Rule] = "hold"


@options
class ConcurrentUCRL(SeedSampling):
    """Every actor follows the most optimistic model that is still plausible."""

    rule: ClassVar[Rule] = "optimism"


@options
class ThompsonResampling(ConjugateBaseline):
    """Draw a new model for every step, with one actor or many."""

    tuned_by_default: ClassVar[bool] = False

    discount: Discount = None

    def ranges(self, problem: Problem) -> Ranges:
        return super().ranges(problem) | problem.discounts()

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        if problem.spaces.actors:
            problem.require(self == ThompsonResampling(), "one actor for its prior options")
            return _Team(problem, tasks, rng, "resample")
        problem.require_mdp()
        belief = self.belief(problem)
        return posterior_sampler(problem, tasks, rng, belief, self.discount, every_step=True)


class _Team(TallyLearner):
    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, rule: Rule
    ) -> None:
        problem.require(problem.spaces.actors, "concurrent actors")
        assert problem.spaces.actors
        self.belief = problem.require_prior(SeededPrior, "a prior that draws from a seed")
        super().__init__(problem, tasks, rng)
        self.rule = rule
        self.prior = problem.describe(self.belief)
        self.updates = "as each actor starts" if rule == "hold" else "every step"
        self.seeds = rng.standard_normal((tasks, problem.spaces.actors, self.belief.parameters))
        self.held = np.zeros_like(self.seeds)
        self.started = np.zeros(self.seeds.shape[:2], bool)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        assert situation.actor is not None
        model = self._model(situation.actor)
        return argmax(self.belief.action_values(model, situation.observation), self.rng)

    def _model(self, actor: Int[np.ndarray, " task"]) -> Model:
        if self.rule == "optimism":
            return self.belief.optimistic(self.tally)
        mover = self.rows, actor
        seed = self.seeds[mover]
        if self.rule == "resample":
            seed = self.rng.standard_normal(seed.shape)
        model = self.belief.draw(self.tally, seed)
        if self.rule == "hold":
            model = np.where(self.started[mover][:, None], self.held[mover], model)
            self.held[mover] = model
            self.started[mover] = True
        return model
