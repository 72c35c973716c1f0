"""Greedy and ε-greedy play, on bandits and in MDPs."""

from functools import partial

import numpy as np

from baselines.bandit.ucb import UCB1
from baselines.dithering import Dithering
from baselines.options import Share, options
from baselines.planning import MDPs
from baselines.protocol import Agent, Baseline, Problem
from baselines.ranges import Range, Ranges
from baselines.tabular.planner import Discount, ModelPlanner
from baselines.tally import Tally


@options
class Greedy(Baseline):
    """Act as if the estimates were true. On a bandit, pull each arm once first."""

    # For bandits, as in RL²: start each arm with one success and one failure instead.
    pseudo_counts: bool = False
    # For MDPs.
    discount: Discount = None

    def ranges(self, problem: Problem) -> Ranges:
        return problem.discounts()

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        if problem.spaces.is_bandit or self.pseudo_counts:
            return UCB1(bonus=0, pseudo_counts=self.pseudo_counts).build(problem, tasks, rng)
        problem.require_mdp()
        model = partial(empirical_mdps, untried_reward=problem.reward_origin)
        return ModelPlanner(problem, tasks, rng, model, self.discount)


@options
class EpsilonGreedy(Greedy):
    """Act at random with probability ε, and greedily otherwise."""

    epsilon: Share = 0.1

    def ranges(self, problem: Problem) -> Ranges:
        mix = 0, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7
        epsilon = Range(low=0.002, high=0.5, scale="logit", mix=mix)
        return {"epsilon": epsilon, **super().ranges(problem)}

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        greedy = super().build(problem, tasks, rng)
        return Dithering(greedy, self.epsilon, problem.spaces.actions, rng)


def empirical_mdps(tally: Tally, untried_reward: float) -> MDPs:
    """Return P̂ and r̂. An untried pair leads anywhere with equal probability."""
    untried = tally.counts == 0
    states = tally.counts.shape[1]
    transitions = np.where(untried[..., None], 1 / states, tally.frequencies())
    return MDPs(transitions, np.where(untried, untried_reward, tally.mean_rewards()))
