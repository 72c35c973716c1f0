"""The generalist as an agent: an explorer that finds its own units for the rewards."""

import numpy as np
from jaxtyping import Float, Int

from baselines.protocol import Problem, Transition
from baselines.tally import Tally
from dpt.agents.explorer_agent import ExplorerAgent
from dpt.agents.plans import Temperament
from dpt.model.explorer import Prediction
from dpt.model.generalist import Generalist
from dpt.model.tensors import evidence, tensor
from dpt.model.units import Units, origins

# What training plays with, and fitting starts from.
USUAL = Temperament(0.25, 0.15, 1, 0.8, 0.8, untried=0.7, visits=0.8, impatience=0.04)
CIRCUMSTANCES = 6


def circumstances(
    problem: Problem, bounds: Float[np.ndarray, "task 2"]
) -> Float[np.ndarray, "task circumstance"]:
    """Each is bounded, and is near zero on average over the prior."""
    spaces, unbounded = problem.spaces, ~np.isfinite(bounds).all(axis=-1)
    kinds = (spaces.horizon is None) - 0.35, problem.ends_early - 0.3, unbounded - 0.25
    tries = problem.steps / (spaces.states * spaces.actions)
    sizes = np.tanh(np.log([spaces.states / 12, tries / 20]) / 2)
    return np.stack(np.broadcast_arrays(1, *kinds, *sizes), axis=-1)


class GeneralistAgent(ExplorerAgent):
    """`bounds` are each task's least and most reward, in place of the problem's."""

    def __init__(
        self,
        model: Generalist,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        bonus: float | Float[np.ndarray, " task"] | None = None,
        readings: float | None = None,
        bounds: Float[np.ndarray, "task 2"] | None = None,
    ) -> None:
        super().__init__(model, problem, tasks, rng, bonus, readings)
        if bounds is None:
            bounds = np.tile([problem.min_reward, problem.max_reward], (tasks, 1))
        self.origin, self.unit = origins(bounds), 1.0
        self.bounds, self.largest = bounds - self.origin[:, None], np.zeros(tasks)
        self.follows_scale = not np.isfinite(bounds).all()
        self.circumstances, self.plans.temperament[:] = circumstances(problem, bounds), USUAL
        if model.config.temperament:
            self.plans.temperament[:] *= np.exp(self.circumstances @ model.config.temperament)

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        if self.follows_scale:
            # Without bounds, a reward on another scale outdates every belief.
            size = abs(transition.reward) * transition.situation.active
            self.read_at[size > 2 * self.largest] = 0
            self.largest = np.maximum(self.largest, size)

    def _predict(self, rows: Int[np.ndarray, " due"], tally: Tally) -> Prediction:
        units, device = (
            Units.of(tally, self.bounds[rows], self.problem.ends_early),
            self.model.device,
        )
        prior = self.model(evidence(units.convert(tally), device), tensor(units.told, device))
        self.plans.unit[rows] = units.unit[:, 0, 0]
        self.plans.ceiling[rows] = units.told[:, 1] * units.unit[:, 0, 0]
        unit = tensor(units.unit, device)
        return prior._replace(reward=prior.reward * unit, noise=prior.noise * unit**2)
