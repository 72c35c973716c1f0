"""Bandits whose arms' means change with a context."""

from typing import Annotated, Literal

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from pydantic import Field, PositiveInt

from baselines.options import options
from baselines.priors.linear import LinearPrior
from baselines.protocol import Problem, Situation, Spaces
from data_gen.tasks.base import Family, Noise, Outcome, Tasks


class ContextualTasks(Tasks):
    """Every pull is an episode, whose `reset` sets the context and the means."""

    context: Shaped[np.ndarray, " task *observation"]
    means: Float[np.ndarray, "task arm"]
    features: Float[np.ndarray, "task arm feature"] | None = None

    def __init__(self, count: int, noise: float) -> None:
        self.rows = np.arange(count)
        self.noise = noise

    def __len__(self) -> int:
        return len(self.rows)

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return Situation(self.context, step, active, self.features)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        reward = self.means[self.rows, action] + self.noise * rng.standard_normal(len(self))
        return np.zeros_like(self.context), reward, np.ones(len(self), bool)

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task arm"]:
        return self.means.max(axis=-1, keepdims=True) - self.means


@options
class ContextualBandit(Family):
    """Means are linear in each arm's features, in a common context, or in both."""

    # Shared: zₐ·θ. Disjoint: x·θₐ. Hybrid: their sum.
    parameters: Literal["shared", "disjoint", "hybrid"] = "shared"
    arms: Annotated[int, Field(ge=2)] = 10
    dimension: PositiveInt = 5
    noise: Noise = 0.3
    # Every vector is N(0, I/dimension), or uniform on the unit sphere.
    vectors: Literal["gaussian", "sphere"] = "gaussian"
    # Whether the arms keep their features z throughout a task.
    fixed_arms: bool = False

    def problem(self, episodes: int | None = None) -> Problem:
        features = 0 if self.parameters == "disjoint" else self.dimension
        spaces = Spaces((self.dimension,), self.arms, 1, "vector", features)
        if self.parameters == "shared":
            spaces = Spaces((1,), self.arms, 1, "index", features)
        prior = LinearPrior(1 / self.dimension, self.noise, exact=self.vectors == "gaussian")
        return Problem(spaces, episodes or 200, prior)

    def sample(self, count: int, rng: np.random.Generator) -> ContextualTasks:
        return _LinearTasks(self, count, rng)

    def draw(
        self, rng: np.random.Generator, *shape: int
    ) -> Float[np.ndarray, "*shape feature"]:
        normals = rng.standard_normal((*shape, self.dimension))
        if self.vectors == "gaussian":
            return normals / np.sqrt(self.dimension)
        return normals / np.linalg.norm(normals, axis=-1, keepdims=True)


class _LinearTasks(ContextualTasks):
    def __init__(self, family: ContextualBandit, count: int, rng: np.random.Generator) -> None:
        super().__init__(count, family.noise)
        self.family = family
        self.shared_theta = family.draw(rng, count)
        self.arm_thetas = family.draw(rng, count, family.arms)

    def reset(self, rng: np.random.Generator) -> None:
        family = self.family
        count = len(self)
        self.context = np.zeros(count, int)
        self.means = np.zeros((count, family.arms))
        if family.parameters != "shared":
            self.context = family.draw(rng, count)
            self.means += (self.arm_thetas @ self.context[..., None])[..., 0]
        if family.parameters != "disjoint":
            if self.features is None or not family.fixed_arms:
                self.features = family.draw(rng, count, family.arms)
            self.means += (self.features @ self.shared_theta[..., None])[..., 0]
