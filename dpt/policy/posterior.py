"""The baselines' posterior samplers on one task, with each action's chance of being optimal."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from baselines.bandit.index import arm_prior
from baselines.choice import argmax
from baselines.linear.agents import posterior_deviations
from baselines.linear.ridge import Ridge, natural_form
from baselines.priors.base import BanditPrior, MDPPrior, RewardPrior
from baselines.priors.dirichlet import DirichletPrior
from baselines.priors.linear import LinearPrior
from baselines.priors.rewards import GaussianRewards, UniformGaussianRewards
from baselines.priors.rooms import RoomPrior
from baselines.protocol import Problem, Situation, Spaces, Transition
from baselines.tabular.planner import posterior_sampler
from baselines.tabular.psrl import PSRL
from baselines.tabular.room_sampling import RoomSampler
from baselines.tally import Tally
from data_gen.seeding import stream
from dpt.policy.assumed_task import AssumedTask
from dpt.policy.experience import Experience
from dpt.policy.plausibility import (
    implausible_errors,
    implausible_rewards,
    implausible_steps,
    mean_range,
    other_noise,
)
from dpt.policy.player import Probabilities

# Where no formula gives the posterior's choice, it is drawn, in batches that bound memory.
DRAWS = 2000
BATCH_NUMBERS = 2_000_000
# An MDP with more states gets fewer draws.
FEW_STATES = 32
FEWEST_DRAWS = 400
# So many pulls outweigh any reasonable prior.
WELL_TRIED = 20
# Testing an MDP's counts takes a draw. Unless a step shows something new, so many may pass.
UNTESTED_STEPS = 32
# λ for a regression that knows nothing of its task.
WEAK_RIDGE = 1e-3


class Posterior(ABC):
    """A `Source` that also tests whether its prior can have given the history."""

    name: str
    # Whether its prior is the family's own.
    is_exact: bool
    # Whether it answers in the model's place. If not, it is only shown for comparison.
    can_advise: bool

    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        self.assumed = assumed
        self.spaces = assumed.problem.spaces
        self.rng = rng

    @abstractmethod
    def act(self, situation: Situation) -> int: ...

    @abstractmethod
    def probabilities(self, situation: Situation) -> Probabilities:
        """Return P(a* = action | history). Every call gives the same answer."""

    @abstractmethod
    def observe(self, transition: Transition) -> None: ...

    @abstractmethod
    def assumption(self) -> str: ...

    @abstractmethod
    def contradiction(self) -> str | None:
        """Say why the family cannot have given this history, if it cannot."""

    def catch_up(self, experience: Experience) -> None:
        for transition in experience.transitions():
            self.observe(transition)


class TallyPosterior(Posterior):
    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        super().__init__(assumed, rng)
        self.tally = Tally.empty(1, self.spaces.states, self.spaces.actions)

    def observe(self, transition: Transition) -> None:
        transition.add_to(self.tally)

    def catch_up(self, experience: Experience) -> None:
        history, terminated = experience.log()
        self.tally = history.tally_with_ends(terminated, self.spaces)

    def _shares(
        self, choose: Callable[[Tally, np.random.Generator], np.ndarray], actions: int
    ) -> Probabilities:
        """Return how often each action is chosen, by many copies of the tally."""
        rng = stream(0, "advice")
        draws = DRAWS if self.spaces.states <= FEW_STATES else FEWEST_DRAWS
        size = np.clip(BATCH_NUMBERS // self.tally.next_counts.size, 1, draws)
        copies = Tally(*(totals.repeat(size, axis=0) for totals in self.tally))
        chosen = np.concatenate([choose(copies, rng) for _ in range(0, draws, size)])
        return np.bincount(chosen, minlength=actions) / len(chosen)


class ArmPosterior(TallyPosterior):
    name = "thompson"

    def __init__(
        self, assumed: AssumedTask, rng: np.random.Generator, prior: RewardPrior
    ) -> None:
        super().__init__(assumed, rng)
        self.family_prior = prior
        self.offered = np.array(assumed.offered)
        self.is_exact = prior is assumed.problem.prior
        # Rewards of 0 or 1 have an exact likelihood, whatever the family.
        self.can_advise = self.is_exact or assumed.problem.binary_rewards
        # The history's noise, if that is plainly not the family's.
        self.other_noise: float | None = None
        # The family's prior, but with that noise.
        self.prior = prior

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        self._fit_noise()

    def catch_up(self, experience: Experience) -> None:
        super().catch_up(experience)
        self._fit_noise()

    def _fit_noise(self) -> None:
        """Independent arms are no less plausible for having another noise."""
        prior = self.family_prior
        if isinstance(prior, GaussianRewards | UniformGaussianRewards):
            noise = self.other_noise = other_noise(self.tally, prior.noise)
            self.prior = prior if noise is None else replace(prior, noise=noise)

    def assumption(self) -> str:
        return str(self.prior) if self.is_exact else f"independent arms, each {self.prior}"

    def contradiction(self) -> str | None:
        return implausible_rewards(
            self.assumed, self.family_prior, self.tally, self.other_noise
        )

    def act(self, situation: Situation) -> int:
        return int(self._choose(self.tally, self.rng, self.offered)[0])

    def probabilities(self, situation: Situation) -> Probabilities:
        return self.best_among(np.arange(len(self.offered)))

    def best_among(self, places: Int[np.ndarray, " arm"]) -> Probabilities:
        arms = self.offered[places]
        if isinstance(self.prior, BanditPrior):
            return self.prior.best_arm(Tally(*(totals[:, :, arms] for totals in self.tally)))[0]
        return self._shares(lambda tally, rng: self._choose(tally, rng, arms), len(arms))

    def well_tried(self) -> Bool[np.ndarray, " arm"]:
        pulls = self.tally.counts[0, 0, self.offered]
        if not self.assumed.problem.binary_rewards:
            return pulls >= WELL_TRIED
        # At a low rate, a pull says less.
        rate = self.tally.reward_sums.sum() / max(self.tally.counts.sum(), 1)
        return pulls * 4 * rate * (1 - rate) >= WELL_TRIED

    def _choose(
        self, tally: Tally, rng: np.random.Generator, arms: Int[np.ndarray, " arm"]
    ) -> Int[np.ndarray, " task"]:
        return argmax(self.prior.sample(tally, rng)[:, 0].take(arms, axis=1), rng)


class MDPPosterior(TallyPosterior):
    name = "psrl"

    def __init__(self, assumed: AssumedTask, rng: np.random.Generator, prior: MDPPrior) -> None:
        super().__init__(assumed, rng)
        self.prior = prior
        self.is_exact = self.can_advise = prior is assumed.problem.prior
        # The sampler that has drawn an MDP to follow, if any has.
        self._sampler: Any = None
        # What the history showed when its moves were last tested, and the finding.
        self._tested: tuple[int, ...] | None = None
        self._finding: str | None = None

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        if transition.truncated[0]:
            self._sampler = None

    def assumption(self) -> str:
        return f"{self.prior}, and is estimated from random draws"

    def contradiction(self) -> str | None:
        prior = self.prior
        rewards = prior.rewards if isinstance(prior, DirichletPrior) else prior
        if cause := implausible_rewards(self.assumed, rewards, self.tally):
            return cause
        if self.is_exact and (shown := self._outcomes_shown()) != self._tested:
            self._tested = shown
            self._finding = implausible_steps(self.assumed, prior, self.tally)
        return self._finding

    def _outcomes_shown(self) -> tuple[int, ...]:
        """This changes with any move or 0-or-1 reward that could be impossible outright."""
        counts, successes, _, moves = self.tally
        kinds = (int(np.count_nonzero(x)) for x in (moves, successes, counts - successes))
        return *kinds, int(counts.sum()) // UNTESTED_STEPS

    def act(self, situation: Situation) -> int:
        self._sampler = self._sampler or self._new_sampler(self.tally, self.rng, situation)
        return int(self._sampler.act(situation)[0])

    def probabilities(self, situation: Situation) -> Probabilities:
        def choose(copies: Tally, rng: np.random.Generator) -> Int[np.ndarray, " copy"]:
            states = situation.observation.repeat(len(copies.counts))
            shown = Situation(states, situation.step, np.ones(len(states), bool))
            return self._new_sampler(copies, rng, shown).act(shown)

        return self._shares(choose, self.spaces.actions)

    def _new_sampler(self, tally: Tally, rng: np.random.Generator, situation: Situation) -> Any:
        sampler: Any = posterior_sampler(
            self.assumed.problem, len(tally.counts), rng, self.prior
        )
        sampler.tally = tally
        if situation.step:
            # It draws only as an episode starts.
            sampler.act(replace(situation, step=0))
        return sampler


class RoomPosterior(Posterior):
    name = "psrl"
    is_exact = True
    can_advise = True

    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        super().__init__(assumed, rng)
        self.sampler = RoomSampler(assumed.problem, 1, rng, redraw="step")
        self.fits = True

    def observe(self, transition: Transition) -> None:
        before = self.sampler.possible_cells.copy()
        self.sampler.observe(transition)
        after = self.sampler.possible_cells
        some_remain = after.any(axis=-1).all() and self.sampler.possible_orders.any()
        none_returned = (after <= before).all()
        self.fits &= bool(some_remain and none_returned)

    def assumption(self) -> str:
        return str(self.assumed.problem.prior)

    def contradiction(self) -> str | None:
        return None if self.fits else "none of its rooms gives all of these moves and rewards"

    def probabilities(self, situation: Situation) -> Probabilities:
        return self.sampler.optimal_action_posterior(situation)[0]

    def act(self, situation: Situation) -> int:
        return int(self.sampler.act(situation)[0])


class LinearPosterior(Posterior):
    """Bayesian linear regression: θ | history ~ N(θ̂, σ²·V⁻¹), for the family's noise σ."""

    name = "thompson"
    can_advise = True

    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        super().__init__(assumed, rng)
        problem = assumed.problem
        self.noise, variance, self.is_exact = problem.known.regression()
        self.regression = Ridge(problem, 1, natural_form(problem), self.noise**2 / variance)
        self.pulls = 0
        # Σ (r − φᵀθ̂)²/(1 + φᵀV⁻¹φ), each before its pull was learned. It is σ²·χ²(pulls).
        self.squared_errors = 0.0

    def observe(self, transition: Transition) -> None:
        self._learn(transition)

    def _learn(self, transition: Transition) -> float:
        """Return the pull's leverage, φᵀV⁻¹φ."""
        means, whitened = self.regression.predict(transition.situation)
        arm = transition.action[0]
        error = self.regression.normalise(transition.reward)[0] - means.ravel()[arm]
        leverage = (whitened.reshape(means.size, -1)[arm] ** 2).sum()
        self.squared_errors += error**2 / (1 + leverage)
        self.pulls += 1
        self.regression.update(transition)
        return leverage

    def assumption(self) -> str:
        return f"linear means with {self.assumed.problem.prior}, and is estimated from draws"

    def contradiction(self) -> str | None:
        return implausible_errors(self.squared_errors, self.pulls, self.noise)

    def probabilities(self, situation: Situation) -> Probabilities:
        chosen = self._choose(situation, DRAWS, stream(0, "advice"))
        return np.bincount(chosen, minlength=len(self.assumed.offered)) / DRAWS

    def act(self, situation: Situation) -> int:
        return int(self._choose(situation, 1, self.rng)[0])

    def _choose(
        self, situation: Situation, draws: int, rng: np.random.Generator
    ) -> Int[np.ndarray, " draw"]:
        means, whitened = self.regression.predict(situation)
        values = means[..., None] + self.noise * posterior_deviations(whitened, draws, rng)
        return argmax(values.reshape(-1, draws)[self.assumed.offered].T, rng)


class GenericLinearPosterior(LinearPosterior):
    """Linear Thompson sampling that assumes no unit, origin or noise for the rewards.

    Each arm also has an intercept, and the prior is nearly flat. The noise is estimated as
    σ̂² = (R² + Σ e²/(1 + h)) / (1 + Σ 1/(1 + h)), where e is a pull's error of prediction and h
    its leverage. R is the range of the rewards so far, and keeps a short history cautious.
    """

    name = "lints"

    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        super().__init__(assumed, rng)
        vectors = assumed.vectors
        spaces = Spaces(
            (vectors.context + 1,), self.spaces.actions, 1, "vector", vectors.features
        )
        problem = Problem(spaces, assumed.problem.steps, prior=None)
        self.regression = Ridge(problem, 1, natural_form(problem), WEAK_RIDGE)
        self.is_exact = False
        self.noise = 0.0
        self.degrees_of_freedom = 1.0
        # Rewards are measured from the first one.
        self.origin = self.least = self.most = 0.0

    def observe(self, transition: Transition) -> None:
        if self.pulls == 0:
            self.origin = transition.reward[0]
        reward = transition.reward - self.origin
        situation = self._with_intercept(transition.situation)
        leverage = self._learn(replace(transition, situation=situation, reward=reward))
        self.degrees_of_freedom += 1 / (1 + leverage)
        self.least = min(self.least, reward[0])
        self.most = max(self.most, reward[0])
        squares = (self.most - self.least) ** 2 + self.squared_errors
        self.noise = np.sqrt(squares / self.degrees_of_freedom)

    def assumption(self) -> str:
        return "linear means with an intercept for each arm, and is estimated from draws"

    def _choose(
        self, situation: Situation, draws: int, rng: np.random.Generator
    ) -> Int[np.ndarray, " draw"]:
        return super()._choose(self._with_intercept(situation), draws, rng)

    def _with_intercept(self, situation: Situation) -> Situation:
        context = np.ones((1, self.assumed.vectors.context + 1))
        context[:, :-1] = situation.observation
        return replace(situation, observation=context)


def posterior_of(assumed: AssumedTask, rng: np.random.Generator) -> Posterior | None:
    """Return the family's posterior or, failing that, a generic one to compare a model with."""
    problem = assumed.problem
    prior = problem.prior
    # A posterior over fixed means must neither overrule a model of drift nor stand in for it.
    if assumed.is_outlined or problem.drifts:
        return None
    if assumed.vectors.shown:
        return LinearPosterior(assumed, rng) if isinstance(prior, LinearPrior) else None
    if isinstance(prior, RoomPrior):
        return RoomPosterior(assumed, rng)
    if isinstance(prior, MDPPrior) and not assumed.has_pulls:
        return MDPPosterior(assumed, rng, prior)
    if isinstance(prior, RewardPrior) and assumed.has_pulls:
        return ArmPosterior(assumed, rng, prior)
    if assumed.has_pulls and assumed.noise is not None:
        low, high = mean_range(assumed)
        variance = ((high - low) / 4) ** 2 or 1.0
        return ArmPosterior(
            assumed, rng, GaussianRewards((low + high) / 2, variance, assumed.noise)
        )
    return generic_posterior(assumed, rng, problem)


def generic_posterior(
    assumed: AssumedTask, rng: np.random.Generator, problem: Problem
) -> Posterior:
    """Return what the baselines assume where they know only `problem`'s range of rewards."""
    unknown = replace(problem, prior=None)
    if problem.spaces.is_bandit:
        return ArmPosterior(assumed, rng, arm_prior(unknown).over_arms()["family"])
    return MDPPosterior(assumed, rng, PSRL().belief(unknown))
