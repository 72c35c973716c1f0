"""Posterior sampling for reinforcement learning (Osband, Russo and Van Roy 2013)."""

from functools import partial, reduce

import numpy as np
from jaxtyping import Int
from pydantic import PositiveInt

from baselines import planning
from baselines.choice import best_action
from baselines.learner import TallyLearner
from baselines.options import options
from baselines.priors.base import MDPPrior
from baselines.protocol import Agent, Baseline, Grid, Problem, Situation
from baselines.tabular.conjugate import ConjugateBaseline
from baselines.tabular.planner import ModelPlanner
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
        agent = _OptimisticPSRL(problem, tasks, rng, partial(belief.sample, rng=rng))
        agent.prior, agent.draws = problem.describe(belief), self.draws
        return agent


@options
class TruePriorPSRL(Baseline):
    """PSRL with the family's own prior: what a perfect DPT would do."""

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        assert isinstance(problem.prior, MDPPrior)
        return _posterior_sampler(problem, tasks, rng, problem.prior)


def _posterior_sampler(
    problem: Problem, tasks: int, rng: np.random.Generator, belief: MDPPrior
) -> Agent:
    agent: Agent
    if problem.spaces.horizon is None:
        agent = _DoublingPSRL(problem, tasks, rng, belief)
    else:
        agent = ModelPlanner(problem, tasks, rng, partial(belief.sample, rng=rng))
    agent.prior = problem.describe(belief)
    return agent


class _OptimisticPSRL(ModelPlanner):
    draws: int

    def plan(self, steps_left: int) -> None:
        draws = (self.model(self.tally) for _ in range(self.draws))
        self.q = reduce(np.maximum, (planning.finite_horizon(m, steps_left) for m in draws))


class _DoublingPSRL(TallyLearner):
    """Without resets: maximise average reward, and redraw when any count has doubled."""

    updates = "when a count doubles"

    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, belief: MDPPrior
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.belief = belief
        self.q = np.zeros_like(self.tally.counts)
        self.redraw_at = np.zeros_like(self.tally.counts)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        due = (self.tally.counts >= self.redraw_at).any(axis=(1, 2))
        if due.any():
            tally = Tally(*(totals[due] for totals in self.tally))
            mdps = self.belief.sample(tally, self.rng)
            self.q[due] = planning.discounted(mdps, planning.BLACKWELL_DISCOUNT)
            self.redraw_at[due] = np.maximum(2 * tally.counts, 1)
        return best_action(self.q, situation.observation, self.rng)
