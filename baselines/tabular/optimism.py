"""The optimistic model of R-max and MBIE-EB."""

import math
from functools import partial

import numpy as np

from baselines.compiling import njit
from baselines.planning import MDPs
from baselines.protocol import Agent, Problem
from baselines.tabular.bonus_planner import BonusModel, BonusPlanner
from baselines.tabular.planner import ModelPlanner
from baselines.tabular.sparse import FEW_STATES
from baselines.tally import Tally


def optimistic_planner(
    problem: Problem,
    tasks: int,
    rng: np.random.Generator,
    beta: float,
    known_after: int,
    discount: float | None,
    every_step: bool,
    max_samples: int | None,
) -> Agent:
    top = float(problem.max_reward)
    if problem.spaces.states <= FEW_STATES:
        dense = partial(optimistic_mdps, beta=beta, max_reward=top, known_after=known_after)
        return ModelPlanner(problem, tasks, rng, dense, discount, every_step, max_samples)

    def rewards(tally: Tally) -> np.ndarray:
        n = tally.divisors()
        return np.where(tally.counts < known_after, top, tally.reward_sums / n + beta / n**0.5)

    model = BonusModel(rewards, max_reward=top, known_after=known_after)
    return BonusPlanner(problem, tasks, rng, model, discount, every_step, max_samples)


@njit()
def optimistic_mdps(tally: Tally, beta: float, max_reward: float, known_after: int) -> MDPs:
    """Return the empirical MDPs with bonuses, plus a last state that pays Rmax for ever.

    Pairs with fewer than `known_after` visits lead there, which holds their value at
    Rmax/(1 − γ), or at Rmax times the steps left.
    """
    tasks, states, actions = tally.counts.shape
    transitions = np.zeros((tasks, states + 1, actions, states + 1))
    rewards = np.full((tasks, states + 1, actions), float(max_reward))
    for task in range(tasks):
        for s in range(states + 1):
            for a in range(actions):
                n = tally.counts[task, s, a] if s < states else 0
                if n < known_after:
                    transitions[task, s, a, states] = 1
                    continue
                rewards[task, s, a] = tally.reward_sums[task, s, a] / n + beta / math.sqrt(n)
                for s_next in range(states):
                    transitions[task, s, a, s_next] = tally.next_counts[task, s, a, s_next] / n
    return MDPs(transitions, rewards)
