"""VBRB and EUBRL, whose bonuses grow with the posterior's variance, and that posterior."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from pydantic import NonNegativeFloat, PositiveFloat

from baselines.compiling import vectorize
from baselines.options import options
from baselines.planning import MDPs
from baselines.protocol import Agent, Baseline, Problem
from baselines.ranges import Range, Ranges
from baselines.tabular.bonus_planner import BonusModel, BonusPlanner
from baselines.tabular.planner import Discount, ModelPlanner
from baselines.tabular.sparse import FEW_STATES
from baselines.tally import CERTAIN, Tally

Pairs = Float[np.ndarray, "*pair"]


@dataclass(frozen=True)
class Posterior:
    """Dirichlet moves and normal-gamma rewards, each with a prior worth `weight` visits.

    Rewards are normalised. Their precision is τ ~ Gamma(1, w), and their mean N(0, 1/(wτ)).
    """

    problem: Problem
    weight: float

    def __str__(self) -> str:
        return f"Dirichlet({self.weight / self.problem.spaces.states:.3g}), normal-gamma"

    def rewards(self, tally: Tally) -> tuple[Pairs, Pairs]:
        """Return each mean reward's location and scale, which is one for an untried pair."""
        normalised = tally.in_units(self.problem.reward_origin, self.problem.reward_span)
        n, sums, squares, _ = normalised
        return sums / (n + self.weight), _reward_scale(n, sums, squares, self.weight)

    def moves(self, tally: Tally) -> Pairs:
        """Return the root of the summed variances of each pair's transition probabilities."""
        squares = np.einsum("...n,...n->...", tally.next_counts, tally.next_counts)
        return _move_scale(tally.counts, squares, self.weight, self.problem.spaces.states)

    def in_rewards(self, normalised: Pairs) -> Pairs:
        return self.problem.reward_origin + self.problem.reward_span * normalised


@vectorize()
def _reward_scale(n: float, sums: float, squares: float, weight: float) -> float:
    """√(β/(κ·α)), where the normal-gamma posterior has κ = n + w, α = 1 + n/2 and rate β."""
    rate = weight + max(squares - sums**2 / (n + weight), 0) / 2
    return np.sqrt(rate / ((n + weight) * (1 + n / 2)))


@vectorize()
def _move_scale(n: float, squares: float, weight: float, states: int) -> float:
    """√((1 − Σp²)/(α₀ + 1)), arranged so that a tiny weight is not lost to rounding."""
    total = n + weight
    spread = max(n * n - squares, 0) + weight * (2 * n + weight) * (1 - 1 / states)
    return np.sqrt(spread / (total + 1)) / total


@options
class UncertaintyBaseline(Baseline):
    """Plan in the posterior-mean MDP, with rewards that depend on √v_P + √v_R."""

    # In units of the rewards' range.
    bonus: NonNegativeFloat = 1.0
    # The prior's weight in visits, for transitions (the Dirichlet total) and for rewards.
    prior_visits: PositiveFloat = 0.1
    # The weight of √v_R beside √v_P.
    reward_share: NonNegativeFloat = 1.0
    discount: Discount = None
    # Replan after every step of an episode, as the papers do. Without resets it always does.
    each_step: bool = True

    @abstractmethod
    def reward(self, mean: Pairs, uncertainty: Pairs, largest: float) -> Pairs:
        """Return the normalised reward to plan with. `largest` is an untried pair's."""

    def ranges(self, problem: Problem) -> Ranges:
        bonus = Range(low=0.003, high=0.3) if problem.ends_early else Range(low=0.03, high=3)
        # Small where moves and rewards are deterministic, and one visit tells all.
        visits = Range(low=0.001, high=1.0)
        return {"bonus": bonus, "prior_visits": visits, **problem.discounts()}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        problem.require_mdp()
        states = problem.spaces.states
        weight = self.prior_visits
        belief = Posterior(problem, weight)
        largest = float(_move_scale(0.0, 0.0, weight, states)) + self.reward_share

        def rewards(tally: Tally) -> Pairs:
            mean, scale = belief.rewards(tally)
            uncertainty = belief.moves(tally) + self.reward_share * scale
            return belief.in_rewards(self.reward(mean, uncertainty, largest))

        def dense(tally: Tally) -> MDPs:
            moves = (tally.next_counts + weight / states) / (tally.counts + weight)[..., None]
            is_terminal = tally.counts >= CERTAIN
            return MDPs(moves, np.where(is_terminal, 0, rewards(tally)))

        agent: Agent
        if states <= FEW_STATES:
            agent = ModelPlanner(problem, tasks, rng, dense, self.discount, self.each_step)
        else:
            sparse = BonusModel(rewards, weight)
            agent = BonusPlanner(problem, tasks, rng, sparse, self.discount, self.each_step)
        agent.prior = str(belief)
        return agent


@options
class VBRB(UncertaintyBaseline):
    """The variance-based reward bonus (Sorg, Singh and Lewis 2010).

    It plans with r̄ + β·u, where β is the `bonus` and u = √v_P + √v_R.
    """

    def reward(self, mean: Pairs, uncertainty: Pairs, largest: float) -> Pairs:
        return mean + self.bonus * uncertainty


@options
class EUBRL(UncertaintyBaseline):
    """Trust a mean reward only as far as its pair is known (Ma and Lee 2026).

    It plans with (1 − p)·r̄ + p·β·u, where p is the uncertainty u over an untried pair's.
    """

    def reward(self, mean: Pairs, uncertainty: Pairs, largest: float) -> Pairs:
        # Only noise beyond the rewards' range makes a pair less certain than an untried one.
        unknown = np.minimum(uncertainty / (largest or 1), 1)
        return mean + unknown * (self.bonus * uncertainty - mean)
