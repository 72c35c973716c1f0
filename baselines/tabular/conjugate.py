"""The options of agents that keep a conjugate posterior over MDPs."""

from typing import Annotated, Literal

from pydantic import Field

from baselines.errors import InputError
from baselines.options import Sharpness, options
from baselines.priors.base import ConjugateRewards, MDPPrior
from baselines.priors.dirichlet import DirichletPrior
from baselines.priors.rewards import BetaRewards, GaussianRewards, NormalGammaRewards
from baselines.protocol import Baseline, PriorFactory, Problem
from baselines.ranges import CONCENTRATIONS, Range, Ranges
from baselines.tabular.sparse import FEW_STATES


@options
class ConjugateBaseline(Baseline):
    """Where the family's own prior is conjugate, that is the default."""

    # For other families, the default is Beta if rewards are 0 or 1, and normal-gamma if not.
    rewards: Literal["beta", "gaussian", "normal_gamma"] | None = None
    # The Dirichlet weight per successor, by default 1/states. Below 0.01, draws underflow.
    concentration: Annotated[float, Field(ge=0.01)] | None = None
    # Count every observation so many times.
    sharpness: Sharpness | None = None
    # The user's own prior, in place of the conjugate one.
    prior: PriorFactory | None = None

    def __post_init__(self) -> None:
        if self.prior and (self.rewards or self.concentration):
            raise InputError(
                "rewards and concentration describe the conjugate prior; with prior, "
                "set them to none"
            )

    def is_large(self, problem: Problem) -> bool:
        """Whether sparse tables would serve: the prior is conjugate, and the states many."""
        spaces = problem.spaces
        is_finite = spaces.observation_kind == "index"
        return not self.prior and is_finite and spaces.states > FEW_STATES

    def prior_ranges(self) -> Ranges:
        return {} if self.prior else {"concentration": CONCENTRATIONS}

    def ranges(self, problem: Problem) -> Ranges:
        return {**self.prior_ranges(), "sharpness": Range(low=1, high=25)}

    def belief(self, problem: Problem) -> MDPPrior:
        prior = self.prior(problem) if self.prior else self.conjugate(problem)
        return prior.sharpened(self.sharpness or 1)

    def conjugate(self, problem: Problem) -> DirichletPrior:
        scale = problem.reward_span
        origin = problem.min_reward
        rewards: dict[str, ConjugateRewards] = {
            "beta": BetaRewards(scale, origin),
            "gaussian": GaussianRewards(problem.max_reward, variance=scale**2, noise=scale),
            "normal_gamma": NormalGammaRewards(scale, origin),
        }
        generic = rewards["beta" if problem.binary_rewards else "normal_gamma"]
        concentration, usual = problem.known.dirichlet() or (1 / problem.spaces.states, generic)
        if usual.noise_scale() is not None:
            if self.rewards == "beta":
                raise InputError("Beta rewards must be bounded, and these are Gaussian")
            rewards["gaussian"] = usual
        chosen = rewards[self.rewards] if self.rewards else usual
        return DirichletPrior(self.concentration or concentration, chosen)
