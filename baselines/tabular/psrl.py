"""Posterior sampling for reinforcement learning (Osband, Russo and Van Roy 2013)."""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from baselines.errors import InputError
from baselines.options import options
from baselines.priors.base import Prior
from baselines.priors.buses import BusPrior
from baselines.priors.rooms import RoomPrior
from baselines.protocol import Agent, Problem
from baselines.ranges import Range, Ranges
from baselines.sample_agent import SampleAgent
from baselines.tabular.bus_sampling import BusSampler
from baselines.tabular.conjugate import ConjugateBaseline
from baselines.tabular.informed import InformedBaseline
from baselines.tabular.planner import Discount, EnsemblePlanner, posterior_sampler
from baselines.tabular.room_sampling import Redraw, RoomSampler
from baselines.tabular.sampled_planner import SampledPlanner

# Priors whose posterior is whatever has not been ruled out, which needs no table.
ELIMINATING: dict[type[Prior], type[BusSampler | RoomSampler]] = {
    BusPrior: BusSampler,
    RoomPrior: RoomSampler,
}


@options
class PSRL(ConjugateBaseline):
    """Follow the optimal policy of one draw from a conjugate posterior.

    Each episode draws M ~ P(M | history), and plays a = argmaxₐ Q*(s, a) of that M.
    """

    tuned_by_default: ClassVar[bool] = False

    # For large MDPs: a draw adds at most so many successors to those that a pair has led to.
    # By default, draws are exact and dense.
    atoms: PositiveInt | None = None
    # Without resets, the default is the average reward or, with `atoms`, γ = 0.95.
    discount: Discount = None

    def ranges(self, problem: Problem) -> Ranges:
        if self.atoms and self.is_large(problem):
            return {"sharpness": Range(low=1, high=1000), **problem.discounts()}
        return super().ranges(problem) | problem.discounts()

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        if self.atoms is None:
            return posterior_sampler(problem, tasks, rng, self.belief(problem), self.discount)
        if self.prior:
            raise InputError("atoms describes the conjugate prior; with prior, set it to none")
        belief = self.conjugate(problem)
        agent = SampledPlanner(
            problem,
            tasks,
            rng,
            rewards=partial(belief.rewards.sample, rng=rng),
            weight=belief.weight(problem.spaces.states),
            atoms=self.atoms,
            sharpness=self.sharpness or 1,
            discount=self.discount,
        )
        agent.prior = f"{self.belief(problem)}, {self.atoms} atoms"
        return agent


@options
class OptimisticPSRL(ConjugateBaseline):
    """Act on the elementwise maximum of several posterior draws' Q tables."""

    draws: PositiveInt = 10

    def ranges(self, problem: Problem) -> Ranges:
        draws = Range(low=2, high=10, whole=True, most=32, mix=(2, 4, 10))
        return {"draws": draws, **self.prior_ranges()}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp(episodic=True)
        return EnsemblePlanner(
            problem, tasks, rng, self.belief(problem), self.draws, np.maximum
        )


@options
class TruePriorPSRL(InformedBaseline):
    """PSRL with the family's own prior: what a perfect DPT would do."""

    # Draw again within an episode: at every step or, in rooms and bus grids, once refuted.
    redraw: Redraw = None
    # Without resets, the default is the average reward or, with a draw at every step, γ = 0.95.
    discount: Discount = None

    def ranges(self, problem: Problem) -> Ranges:
        is_discounted = self.redraw == "step" and not self.uses_sample(problem)
        return problem.discounts() if is_discounted else {}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        sampler = None if self.prior else ELIMINATING.get(type(problem.known))
        if self.discount is not None and (sampler or self.uses_sample(problem)):
            raise InputError("with this prior it plans without a discount; set that to none")
        if sampler:
            return sampler(problem, tasks, rng, self.redraw)
        problem.require_mdp()
        problem.require(self.redraw != "refuted", "a room or a bus grid to redraw once refuted")
        if self.uses_sample(problem):
            return SampleAgent(problem, tasks, rng, every_step=self.redraw == "step")
        return posterior_sampler(
            problem, tasks, rng, self.belief(problem), self.discount, self.redraw == "step"
        )
