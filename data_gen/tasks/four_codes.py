"""Four small MDPs, few enough to check the DPT paper's Theorem 1 by enumeration."""

import numpy as np
from pydantic import PositiveInt

from baselines.options import options
from baselines.planning import MDPs
from baselines.priors.finite import FinitePrior
from baselines.protocol import Problem, Spaces
from baselines.tally import Tally
from data_gen.tasks.base import Family
from data_gen.tasks.tabular import TabularTasks

# The right action in each of three states. Any two of them determine the third.
CODES = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
WEIGHTS = np.array([0.4, 0.3, 0.2, 0.1])


@options
class FourCodes(Family):
    """A ring of three states with one of four secret codes, for Theorem 1.

    The right action pays with probability 0.6 and, independently, moves round the ring
    with probability 0.6. The wrong one does each with probability 0.4.
    """

    horizon: PositiveInt = 4

    def prior(self) -> FinitePrior:
        chance = np.where(CODES[..., None] == np.arange(2), 0.6, 0.4)
        stay = np.eye(3)[:, None]
        move = np.roll(stay, 1, axis=-1)
        transitions = chance[..., None] * move + (1 - chance[..., None]) * stay
        return FinitePrior(MDPs(transitions, chance), WEIGHTS)

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((3,), 2, self.horizon)
        steps = self.horizon * (episodes or 20)
        return Problem(spaces, steps, self.prior(), binary_rewards=True)

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        mdps = self.prior().sample(Tally.empty(count, states=3, actions=2), rng)
        return TabularTasks(mdps, self.horizon, noise="bernoulli")
