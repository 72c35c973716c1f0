"""Posterior sampling on one task: the model's yardstick, and its stand-in."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines import planning
from baselines.choice import argmax
from baselines.linear.ridge import Ridge, natural_form
from baselines.priors.base import BanditPrior, MDPPrior
from baselines.priors.dirichlet import DirichletPrior
from baselines.priors.linear import LinearArms, LinearPrior
from baselines.priors.rewards import BetaRewards, GaussianRewards, UniformGaussianRewards
from baselines.priors.rooms import RoomPrior
from baselines.protocol import Situation, Transition
from baselines.tabular.psrl import PSRL
from baselines.tabular.room_sampling import RoomSampler
from baselines.tally import Tally
from data_gen.history import History
from data_gen.seeding import stream
from dpt.policy.assumed_task import AssumedTask
from dpt.policy.plausibility import (
    implausible_errors,
    implausible_means,
    implausible_steps,
    mean_range,
    other_noise,
)

Chances = Float[np.ndarray, " action"]
# Where no formula gives the posterior's choice, it is drawn, in batches that bound memory.
DRAWS = 2000
FEWEST_DRAWS = 400
BATCH_NUMBERS = 2_000_000
# So many pulls outweigh any reasonable prior.
WELL_TRIED = 20
# Testing an MDP's counts takes a draw. Unless a step shows something new, so many may pass.
UNTESTED_STEPS = 32


class Posterior:
    """Its actions are those on offer. The steps that it is given use the model's numbers.

    This one has no prior: it only counts, and is never asked to choose.
    """

    name = "psrl"
    # Whether it may answer in the model's place.
    can_advise = True

    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        self.assumed = assumed
        self.spaces = assumed.problem.spaces
        self.rng = rng
        states = 1 if assumed.vectors.shown else self.spaces.states
        self.tally = Tally.empty(1, states, self.spaces.actions)
        # Whether its prior is the family's own.
        self.is_true = assumed.problem.prior is not None

    def observe(self, transition: Transition) -> None:
        transition.add_to(self.tally)

    def recall(self, history: History, terminated: Bool[np.ndarray, " step"]) -> None:
        self.tally = history.tally(np.array([len(terminated)]), self.spaces)
        if self.spaces.states > 1:
            for end in np.unique(history.next_state[0, terminated]):
                self.tally.mark_terminal(np.array([end]), np.ones(1, bool))

    def assumption(self) -> str:
        raise NotImplementedError

    def contradiction(self) -> str | None:
        """Say why the family cannot have given this history, if it cannot."""
        return None

    def probabilities(self, situation: Situation) -> Chances:
        """Return each action's chance of being optimal."""
        raise NotImplementedError

    def act(self, situation: Situation) -> int:
        raise NotImplementedError

    def _shares(self, values: Callable[[Tally, np.random.Generator], np.ndarray]) -> Chances:
        """The draws are the same at every call, so that asking changes nothing."""
        rng = stream(0, "advice")
        chosen = []
        draws = DRAWS if self.spaces.states <= 32 else FEWEST_DRAWS
        size = np.clip(BATCH_NUMBERS // self.tally.next_counts.size, 1, draws)
        copies = Tally(*(totals.repeat(size, axis=0) for totals in self.tally))
        for _ in range(0, draws, size):
            chosen.append(argmax(drawn := values(copies, rng), rng))
        counts = np.bincount(np.concatenate(chosen), minlength=drawn.shape[1])
        return counts / counts.sum()


class ArmPosterior(Posterior):
    name = "thompson"
    family_prior: BanditPrior | LinearArms

    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        super().__init__(assumed, rng)
        is_whole = assumed.offered == list(range(self.spaces.actions))
        self.offered = slice(None) if is_whole else np.array(assumed.offered)
        # The history's noise, if that is plainly not the family's.
        self.other_noise: float | None = None
        if isinstance(prior := assumed.problem.prior, BanditPrior | LinearArms):
            self.family_prior = prior
        elif assumed.problem.binary_rewards:
            self.family_prior = BetaRewards()
        else:
            low, high = mean_range(assumed)
            variance = ((high - low) / 4) ** 2 or 1.0
            self.family_prior = GaussianRewards(
                (low + high) / 2, variance, assumed.task["noise"]
            )

    @property
    def prior(self) -> BanditPrior | LinearArms:
        """The family's, but with the history's noise if that is plainly another."""
        prior = self.family_prior
        noise = self.other_noise
        if noise is None:
            return prior
        assert isinstance(prior, GaussianRewards | UniformGaussianRewards | LinearArms)
        return replace(prior, noise=noise)

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        self._check_noise()

    def recall(self, history: History, terminated: Bool[np.ndarray, " step"]) -> None:
        super().recall(history, terminated)
        self._check_noise()

    def _check_noise(self) -> None:
        if (noise := getattr(self.family_prior, "noise", None)) is not None:
            self.other_noise = other_noise(self.tally, noise)

    def assumption(self) -> str:
        return str(self.prior) if self.is_true else f"independent arms, each {self.prior}"

    def contradiction(self) -> str | None:
        if self.assumed.problem.binary_rewards:
            return None
        noise = max(self.assumed.task["noise"], self.other_noise or 0)
        return implausible_means(self.assumed, self.family_prior, self.tally, noise)

    def probabilities(self, situation: Situation) -> Chances:
        return self.best_among(self.offered)

    def well_tried(self) -> Bool[np.ndarray, " arm"]:
        pulls = self.tally.counts[0, 0]
        if not self.assumed.problem.binary_rewards:
            return pulls >= WELL_TRIED
        # At a low rate, a pull says less.
        rate = self.tally.reward_sums.sum() / max(pulls.sum(), 1)
        return pulls * 4 * rate * (1 - rate) >= WELL_TRIED

    def best_among(self, arms: Int[np.ndarray, " arm"] | slice) -> Chances:
        prior = self.prior
        if isinstance(prior, LinearArms):
            return self._shares(lambda tally, rng: prior.sample(tally, rng)[:, 0, arms])
        return prior.best_arm(Tally(*[totals[:, :, arms] for totals in self.tally]))[0]

    def act(self, situation: Situation) -> int:
        means = self.prior.sample(self.tally, self.rng)[:, 0, self.offered]
        return int(argmax(means, self.rng)[0])


class MDPPosterior(Posterior):
    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        super().__init__(assumed, rng)
        prior = assumed.problem.prior
        # A generic prior over transitions is too far from any family to advise on it.
        self.is_true = self.can_advise = isinstance(prior, MDPPrior)
        self.prior = prior if isinstance(prior, MDPPrior) else PSRL().belief(assumed.problem)
        self.plan: Float[np.ndarray, "1 step state action"] | None = None
        self.replan_at = np.zeros_like(self.tally.counts)
        self.tested: tuple[int, ...] | None = None
        self.finding: str | None = None

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        # Without resets, a draw lasts until some count has doubled.
        doubled = not self.spaces.horizon and (self.tally.counts >= self.replan_at).any()
        if doubled or transition.truncated[0]:
            self.plan = None

    def assumption(self) -> str:
        fixed = " and means that never drift" * self.assumed.problem.drifts
        return f"{self.prior}{fixed}, and is estimated from random draws"

    def contradiction(self) -> str | None:
        assumed = self.assumed
        prior = self.prior
        noise = self.assumed.task.get("noise")
        if isinstance(noise, int | float) and not assumed.facts.get("uneven_noise"):
            if (found := other_noise(self.tally, noise)) is not None:
                return f"its noise is {noise:g}, and these rewards' is {found:.3g}"
            rewards = prior.rewards if isinstance(prior, DirichletPrior) else prior
            if cause := implausible_means(assumed, rewards, self.tally, noise):
                return cause
        if self.is_true and (shown := self._outcomes_shown()) != self.tested:
            self.tested, self.finding = shown, implausible_steps(assumed, prior, self.tally)
        return self.finding

    def _outcomes_shown(self) -> tuple[int, ...]:
        """This changes with any move or 0-or-1 reward that could be impossible outright."""
        counts, sums, _, moves = self.tally
        kinds = (int(np.count_nonzero(x)) for x in (moves, sums, counts - sums))
        return *kinds, int(counts.sum()) // UNTESTED_STEPS

    def probabilities(self, situation: Situation) -> Chances:
        at = situation.step, situation.observation[0]
        return self._shares(lambda tally, rng: self._values(tally, rng)[:, *at])

    def act(self, situation: Situation) -> int:
        if self.plan is None:
            self.plan = self._values(self.tally, self.rng)
            self.replan_at = np.maximum(2 * self.tally.counts, 1)
        return int(argmax(self.plan[:, situation.step, situation.observation[0]], self.rng)[0])

    def _values(
        self, tally: Tally, rng: np.random.Generator
    ) -> Float[np.ndarray, "draw step state action"]:
        mdps = self.prior.sample(tally, rng)
        if self.spaces.horizon is None:
            return planning.discounted(mdps, planning.BLACKWELL_DISCOUNT)[:, None]
        return planning.finite_horizon(mdps, self.spaces.horizon)


class RoomPosterior(Posterior):
    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        super().__init__(assumed, rng)
        self.sampler = RoomSampler(assumed.problem, 1, rng, redraw="step")
        self.fits = True

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        before = self.sampler.possible_cells.copy()
        self.sampler.observe(transition)
        after = self.sampler.possible_cells
        remain = after.any(axis=-1).all() and self.sampler.possible_orders.any()
        self.fits &= bool(remain and (after <= before).all())

    def recall(self, history: History, terminated: Bool[np.ndarray, " step"]) -> None:
        active = np.ones(1, bool)
        period = self.spaces.period
        for time in range(len(terminated)):
            state, action, reward, arrival = (column[:, time] for column in history)
            is_last = np.array([(time + 1) % period == 0 or time + 1 == len(terminated)])
            situation = Situation(state, time % period, active)
            self.observe(Transition(situation, action, reward, arrival, ~active, is_last))

    def assumption(self) -> str:
        return str(self.assumed.problem.prior)

    def contradiction(self) -> str | None:
        return None if self.fits else "none of its rooms gives all of these moves and rewards"

    def probabilities(self, situation: Situation) -> Chances:
        return self.sampler.optimal_action_posterior(situation)[0]

    def act(self, situation: Situation) -> int:
        return int(self.sampler.act(situation)[0])


class VectorPosterior(Posterior):
    """Bayesian linear regression. A family without that prior has none to advise on."""

    name = "thompson"

    def __init__(self, assumed: AssumedTask, rng: np.random.Generator) -> None:
        super().__init__(assumed, rng)
        problem = assumed.problem
        self.can_advise = isinstance(problem.prior, LinearPrior)
        self.noise, variance, self.is_true = problem.known.regression()
        self.regression = Ridge(problem, 1, natural_form(problem), self.noise**2 / variance)
        # Each reward's squared error of prediction, in units of its variance, is χ².
        self.pulls = 0
        self.squares = 0.0

    def observe(self, transition: Transition) -> None:
        means, whitened = self.regression.predict(transition.situation)
        arm = transition.action[0]
        size = whitened.shape[-1]
        reward = self.regression.normalise(transition.reward)[0]
        variance = self.noise**2 * (1 + (whitened.reshape(-1, size)[arm] ** 2).sum())
        self.squares += (reward - means.ravel()[arm]) ** 2 / variance
        self.pulls += 1
        self.regression.update(transition)

    def assumption(self) -> str:
        return f"linear means with {self.assumed.problem.prior}, and is estimated from draws"

    def contradiction(self) -> str | None:
        return (
            implausible_errors(self.squares, self.pulls, self.noise)
            if self.can_advise
            else None
        )

    def probabilities(self, situation: Situation) -> Chances:
        chosen = self._draw(situation, DRAWS, stream(0, "advice"))
        return np.bincount(chosen, minlength=len(self.assumed.offered)) / DRAWS

    def act(self, situation: Situation) -> int:
        return int(self._draw(situation, 1, self.rng)[0])

    def _draw(
        self, situation: Situation, draws: int, rng: np.random.Generator
    ) -> Int[np.ndarray, " draw"]:
        means, whitened = (each[0] for each in self.regression.predict(situation))
        normals = rng.standard_normal((len(means), whitened.shape[-1], draws))
        values = (means[..., None] + self.noise * whitened @ normals).reshape(-1, draws)
        return argmax(values[self.assumed.offered].T, rng)


def posterior_of(assumed: AssumedTask, rng: np.random.Generator) -> Posterior:
    problem = assumed.problem
    if assumed.is_outlined:
        return Posterior(assumed, rng)
    if assumed.vectors.shown:
        return VectorPosterior(assumed, rng)
    if isinstance(problem.prior, RoomPrior):
        return RoomPosterior(assumed, rng)
    has_noise = problem.binary_rewards or "noise" in assumed.task
    # A posterior over fixed means must neither overrule a model of drift nor stand in for it.
    has_arms = problem.spaces.is_bandit and has_noise and not problem.drifts
    return (ArmPosterior if has_arms else MDPPosterior)(assumed, rng)
