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


@options
class ConjugateBaseline(Baseline):
    """Where the family's own prior is conjugate, that is the default."""

    # Otherwise Beta if rewards are 0 or 1, and normal-gamma if not.
    rewards: Literal["beta", "gaussian", "normal_gamma"] | None = None
    # Dirichlet weight per successor; otherwise 1/states. Below 0.01, draws underflow.
    concentration: Annotated[float, Field(ge=0.01)] | None = None

    def belief(self, problem: Problem) -> DirichletPrior:
        default = problem.prior
        if not isinstance(default, DirichletPrior):
            kind = "beta" if problem.binary_rewards else "normal_gamma"
            default = DirichletPrior(1 / problem.spaces.states, _rewards(kind, problem))
        return DirichletPrior(
            self.concentration or default.concentration,
            _rewards(self.rewards, problem) if self.rewards else default.rewards,
        )


def _rewards(kind: str, problem: Problem) -> ConjugateRewards:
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
    return GaussianRewards(location=scale, variance=scale**2, noise=scale)
