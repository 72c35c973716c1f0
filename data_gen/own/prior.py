"""The user's own prior: built as `cls(problem)`, it has `sample(tally, rng)`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from baselines.errors import InputError
from baselines.planning import MDPs
from baselines.priors.base import MDPPrior, Prior, RewardPrior
from baselines.protocol import Problem
from baselines.tally import Tally
from data_gen.io.own_code import blaming, prefixed, require_methods, resolve
from data_gen.own.checked import as_mdps


@dataclass(frozen=True)
class OwnPrior:
    """A `PriorFactory`."""

    path: str

    def __call__(self, problem: Problem) -> Prior:
        build = resolve(self.path)
        spaces = problem.spaces
        with blaming(self.path):
            checked = _Checked(build(problem), self.path)
        # So that a fault shows before any work is done.
        checked.sample(Tally.empty(3, spaces.states, spaces.actions), np.random.default_rng(0))
        return _Arms(checked) if spaces.is_bandit else checked


@dataclass(frozen=True, eq=False)
class _Checked(MDPPrior):
    prior: Any
    path: str

    def __str__(self) -> str:
        return self.path

    def sample(self, tally: Tally, rng: np.random.Generator) -> MDPs:
        return self._call("sample", tally, rng)

    def mean(self, tally: Tally) -> MDPs:
        return self._call("mean", tally)

    def weight(self, states: int) -> float:
        with blaming(self.path):
            return float(getattr(self.prior, "weight", super().weight)(states))

    def _call(self, method: str, tally: Tally, *more: Any) -> MDPs:
        require_methods(self.prior, self.path, method)
        shape = tally.counts.shape
        with blaming(self.path):
            # A copy, since the agent goes on counting in its own.
            given = getattr(self.prior, method)(Tally(*map(np.copy, tally)), *more)
        # A bandit's means may keep the tally's axis for its one state.
        if shape[1] == 1 and isinstance(given, np.ndarray) and given.shape == shape:
            given = given[:, 0]
        with prefixed(f"{self.path}.{method}"):
            mdps = as_mdps(given, shape[0])
        if mdps.rewards.shape != shape:
            raise InputError(
                f"{self.path}.{method} must give {shape[1:]} states and actions, and gave "
                f"{mdps.rewards.shape[1:]}; for an MDP, return transitions and rewards"
            )
        return mdps


@dataclass(frozen=True)
class _Arms(RewardPrior):
    checked: _Checked

    def __str__(self) -> str:
        return str(self.checked)

    def sample(self, tally: Tally, rng: np.random.Generator) -> Float[np.ndarray, "task 1 arm"]:
        return self.checked.sample(tally, rng).rewards
