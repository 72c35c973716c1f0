"""Posterior sampling for reinforcement learning (Osband, Russo and Van Roy 2013)."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from jaxtyping import Int
from pydantic import Field

from baselines import planning
from baselines.choice import best_action
from baselines.errors import InputError
from baselines.learner import TallyLearner
from baselines.options import options
from baselines.priors.base import MDPPrior, RewardPrior
from baselines.priors.dirichlet import DirichletPrior
from baselines.priors.rewards import BetaRewards, GaussianRewards, NormalGammaRewards
from baselines.protocol import Agent, Baseline, Problem, Situation
from baselines.tabular.planner import ModelPlanner
from baselines.tally import Tally


@options
class PSRL(Baseline):
    """Follow the optimal policy of one draw from a conjugate posterior.

    Where the family's own prior is conjugate, that is the default.
    """

    # Otherwise Beta if rewards are 0 or 1, and normal-gamma if not.
    rewards: Literal["beta", "gaussian", "normal_gamma"] | None = None
    # Dirichlet weight per successor; otherwise 1/states. Below 0.01, draws underflow.
    concentration: Annotated[float, Field(ge=0.01)] | None = None

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        default = problem.prior
        if not isinstance(default, DirichletPrior):
            kind = "beta" if problem.binary_rewards else "normal_gamma"
            default = DirichletPrior(1 / problem.spaces.states, _rewards(kind, problem))
        belief = DirichletPrior(
            self.concentration or default.concentration,
            _rewards(self.rewards, problem) if self.rewards else default.rewards,
        )
        return _posterior_sampler(problem, tasks, rng, belief)


@options
class TruePriorPSRL(Baseline):
    """PSRL with the family's own prior: what a perfect DPT would do."""

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        assert isinstance(problem.prior, MDPPrior)
        return _posterior_sampler(problem, tasks, rng, problem.prior)


def _rewards(kind: str, problem: Problem) -> RewardPrior:
    true = problem.prior.rewards if isinstance(problem.prior, DirichletPrior) else None
    scale = problem.max_reward
    if kind == "normal_gamma":
        return NormalGammaRewards(scale)
    if isinstance(true, GaussianRewards):
        if kind == "beta":
            raise InputError("Beta rewards must be bounded, and these are Gaussian")
        return true
    if kind == "beta":
        return BetaRewards(scale)
    return GaussianRewards(mean=scale, variance=scale**2, noise=scale)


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
