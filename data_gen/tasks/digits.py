"""Classification as a bandit, on scikit-learn's copy of the UCI handwritten digits.

The images and labels are Alpaydin and Kaynak's (1998).
"""

from importlib.util import find_spec
from typing import ClassVar

import numpy as np
from jaxtyping import Int

from baselines.errors import InputError
from baselines.options import options
from baselines.protocol import Problem, Spaces
from data_gen.tasks.base import Family, Outcome
from data_gen.tasks.contextual import ContextualTasks

IMAGES = 1797


@options
class Digits(Family):
    """One shuffled pass over 1,797 real images. Naming the digit pays 1."""

    baselines_only: ClassVar[str] = "a model would memorise the very images that test it"

    def problem(self, episodes: int | None = None) -> Problem:
        if episodes and episodes > IMAGES:
            raise InputError(f"digits has {IMAGES:,} images, too few for {episodes:,} pulls")
        spaces = Spaces((64,), 10, horizon=1, observation_kind="vector")
        return Problem(spaces, episodes or IMAGES, prior=None, binary_rewards=True)

    def check_installed(self) -> None:
        if not find_spec("sklearn"):
            raise InputError(
                "digits needs scikit-learn; in the clone, run `pip install '.[digits]'`"
            )

    def sample(self, count: int, rng: np.random.Generator) -> ContextualTasks:
        self.check_installed()
        return _Passes(count, rng)


class _Passes(ContextualTasks):
    def __init__(self, count: int, rng: np.random.Generator) -> None:
        from sklearn.datasets import load_digits  # Slow to import.

        super().__init__(count, noise=0.0)
        images, labels = load_digits(return_X_y=True)
        self.images = images / np.linalg.norm(images, axis=-1, keepdims=True)
        self.rewards = np.eye(10)[labels]
        self.order = rng.permuted(np.tile(np.arange(IMAGES), (count, 1)), axis=1)
        self.pulls = 0

    def reset(self, rng: np.random.Generator) -> None:
        shown = self.order[:, self.pulls]
        self.context = self.images[shown]
        self.means = self.rewards[shown]

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        self.pulls += 1
        return super().step(action, rng)
