"""Posterior sampling for reinforcement learning (Osband, Russo and Van Roy 2013)."""

from functools import partial

import numpy as np
from jaxtyping import Float
from pydantic import PositiveInt

from baselines import planning
from baselines.options import options
from baselines.priors.base import MDPPrior
from baselines.priors.buses import BusPrior
from baselines.priors.rooms import RoomPrior
from baselines.protocol import Agent, Baseline, Grid, Problem
from baselines.tabular.bus_sampling import BusSampler
from baselines.tabular.conjugate import ConjugateBaseline
from baselines.tabular.planner import DoublingPlanner, EnsemblePlanner, ModelPlanner
from baselines.tabular.room_sampling import Redraw, RoomSampler
from baselines.tally import Tally


@options
class PSRL(ConjugateBaseline):
    """Follow the optimal policy of one draw from a conjugate posterior."""

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        return _posterior_sampler(problem, tasks, rng, self.belief(problem))


@options
class OptimisticPSRL(ConjugateBaseline):
    """Act on the elementwise maximum of several posterior draws' Q tables."""

    draws: PositiveInt = 10

    def tuning_grid(self) -> Grid:
        return {"draws": (2, 4, 10)}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp(episodic=True)
        belief = self.belief(problem)
        agent = EnsemblePlanner(problem, tasks, rng, partial(belief.sample, rng=rng))
        agent.prior = problem.describe(belief)
        agent.draws, agent.combine = self.draws, np.maximum
        return agent


@options
class TruePriorPSRL(Baseline):
    """PSRL with the family's own prior: what a perfect DPT would do."""

    # In rooms and bus grids, draw again within an episode: once refuted, or at every step.
    redraw: Redraw = None

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        if isinstance(problem.prior, BusPrior):
            return BusSampler(problem, tasks, rng, self.redraw)
        problem.require_mdp()
        if isinstance(problem.prior, RoomPrior):
            return RoomSampler(problem, tasks, rng, self.redraw)
        problem.require(self.redraw is None, "a room for its redraw option")
        problem.require(isinstance(problem.prior, MDPPrior), "a prior over transitions")
        assert isinstance(problem.prior, MDPPrior)
        return _posterior_sampler(problem, tasks, rng, problem.prior)


def _posterior_sampler(
    problem: Problem, tasks: int, rng: np.random.Generator, belief: MDPPrior
) -> Agent:
    def maximise_average_reward(tally: Tally) -> Float[np.ndarray, "task state action"]:
        return planning.discounted(belief.sample(tally, rng), planning.BLACKWELL_DISCOUNT)

    agent: Agent
    if problem.spaces.horizon is None:
        agent = DoublingPlanner(problem, tasks, rng, maximise_average_reward)
    else:
        agent = ModelPlanner(problem, tasks, rng, partial(belief.sample, rng=rng))
    agent.prior = problem.describe(belief)
    return agent
