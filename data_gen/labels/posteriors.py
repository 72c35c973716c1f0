"""P(a* | history) as a label: it has the optimum of a* labels without their noise.

It is right only if no collector can see the task, and histories stay whole and in order.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from baselines.linear.ridge import Ridge, natural_form
from baselines.priors.base import BanditPrior
from baselines.priors.linear import LinearPrior
from baselines.priors.rewards import MIN_NOISE
from baselines.priors.rooms import RoomPrior
from baselines.protocol import Problem, Situation, Transition
from baselines.tabular.room_sampling import RoomSampler
from baselines.tally import Tally
from data_gen.rollout import Labeller

# Draws behind each linear label. Any number gives an unbiased one.
POSTERIOR_DRAWS = 64

Lengths = Int[np.ndarray, "task context"]


def posterior_for(
    problem: Problem,
) -> Callable[[Lengths, Problem, np.random.Generator], Labeller] | None:
    prior = problem.prior
    if isinstance(prior, BanditPrior):
        return _IndependentArms
    if isinstance(prior, LinearPrior) and prior.exact:
        return _Linear
    # Not in a Dark Room, where it would tell the model about the held-out goals.
    return _KeyAndDoor if isinstance(prior, RoomPrior) and prior.targets > 1 else None


class _AfterPrefixes(ABC):
    """Labels the pull that follows each prefix."""

    def __init__(self, lengths: Lengths, problem: Problem, rng: np.random.Generator) -> None:
        self.lengths, self.problem, self.rng = lengths, problem, rng
        self.labels = np.zeros((*lengths.shape, problem.spaces.actions), np.float32)

    def record(self, time: int, transition: Transition) -> None:
        task, context = np.nonzero(self.lengths == time)
        if len(task):
            self.labels[task, context] = self.best_arm(task, transition.situation)
        self.update(transition)

    def column(self) -> dict[str, np.ndarray]:
        return {"posterior": self.labels}

    @abstractmethod
    def best_arm(
        self, task: Int[np.ndarray, " row"], situation: Situation
    ) -> Float[np.ndarray, "row arm"]: ...

    @abstractmethod
    def update(self, transition: Transition) -> None: ...


class _IndependentArms(_AfterPrefixes):
    def __init__(self, lengths: Lengths, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(lengths, problem, rng)
        self.tally = Tally.empty(len(lengths), 1, problem.spaces.actions)

    def best_arm(
        self, task: Int[np.ndarray, " row"], situation: Situation
    ) -> Float[np.ndarray, "row arm"]:
        assert isinstance(self.problem.prior, BanditPrior)
        return self.problem.prior.best_arm(Tally(*(totals[task] for totals in self.tally)))

    def update(self, transition: Transition) -> None:
        # Rounded as the history stores them, so that labels follow from the data exactly.
        rounded = transition.reward.astype(np.float32)
        replace(transition, reward=rounded).add_to(self.tally)


class _Linear(_AfterPrefixes):
    def __init__(self, lengths: Lengths, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(lengths, problem, rng)
        assert isinstance(problem.prior, LinearPrior)
        self.noise = max(problem.prior.noise, MIN_NOISE)
        ridge = self.noise**2 / problem.prior.variance
        self.regression = Ridge(problem, len(lengths), natural_form(problem), ridge)

    def best_arm(
        self, task: Int[np.ndarray, " row"], situation: Situation
    ) -> Float[np.ndarray, "row arm"]:
        means, whitened = (x[task] for x in self.regression.predict(situation))
        shape = (*whitened.shape[:2], whitened.shape[-1], POSTERIOR_DRAWS)
        draws = means[..., None] + self.noise * whitened @ self.rng.standard_normal(shape)
        best = draws.reshape(len(task), -1, POSTERIOR_DRAWS).argmax(axis=1)
        return (best[:, None] == np.arange(self.labels.shape[-1])[:, None]).mean(axis=-1)

    def update(self, transition: Transition) -> None:
        self.regression.update(transition)


class _KeyAndDoor:
    """Labels every step, given the episode's own rewards too."""

    def __init__(self, lengths: Lengths, problem: Problem, rng: np.random.Generator) -> None:
        self.belief = RoomSampler(problem, len(lengths), rng, redraw="step")
        self.labels = np.zeros(
            (len(lengths), problem.steps, problem.spaces.actions), np.float32
        )

    def record(self, time: int, transition: Transition) -> None:
        self.labels[:, time] = self.belief.optimal_action_posterior(transition.situation)
        self.belief.observe(transition)

    def column(self) -> dict[str, np.ndarray]:
        return {"step_posterior": self.labels}
