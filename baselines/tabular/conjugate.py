"""The options of agents that keep a conjugate posterior over MDPs."""

from typing import Annotated, Literal

from pydantic import Field

from baselines.errors import InputError
from baselines.options import options
from baselines.priors.dirichlet import DirichletPrior
from baselines.priors.rewards import (
    BetaRewards,
    ConjugateRewards,
    GaussianRewards,
    NormalGammaRewards,
)
from baselines.protocol import Baseline, Problem
from baselines.ranges import CONCENTRATIONS, Range, Ranges


@options
class ConjugateBaseline(Baseline):
    """Where the family's own prior is conjugate, that is the default."""

    # Otherwise Beta if rewards are 0 or 1, and normal-gamma if not.
    rewards: Literal["beta", "gaussian", "normal_gamma"] | None = None
    # Dirichlet weight per successor; otherwise 1/states. Below 0.01, draws underflow.
    concentration: Annotated[float, Field(ge=0.01)] | None = None
    # Count every observation so many times.
    sharpness: Annotated[float, Field(ge=1)] | None = None

    def ranges(self, problem: Problem) -> Ranges:
        return {"concentration": CONCENTRATIONS, "sharpness": Range(low=1, high=25)}

    def belief(self, problem: Problem) -> DirichletPrior:
        default = problem.prior
        if not isinstance(default, DirichletPrior):
            kind = "beta" if problem.binary_rewards else "normal_gamma"
            default = DirichletPrior(1 / problem.spaces.states, _rewards(kind, problem))
        return DirichletPrior(
            self.concentration or default.concentration,
            _rewards(self.rewards, problem) if self.rewards else default.rewards,
            self.sharpness or 1.0,
        )


def _rewards(kind: str, problem: Problem) -> ConjugateRewards:
    true = problem.prior.rewards if isinstance(problem.prior, DirichletPrior) else None
    scale, origin = problem.reward_span, problem.min_reward
    if kind == "normal_gamma":
        return NormalGammaRewards(scale, origin)
    if isinstance(true, GaussianRewards):
        if kind == "beta":
            raise InputError("Beta rewards must be bounded, and these are Gaussian")
        return true
    if kind == "beta":
        return BetaRewards(scale, origin)
    return GaussianRewards(location=problem.max_reward, variance=scale**2, noise=scale)
