"""Every baseline, by the name that recipes use."""

from baselines.bandit.thompson import Thompson
from baselines.bandit.ucb import UCB
from baselines.blind import DirichletMixture, Random
from baselines.greedy import EpsilonGreedy, Greedy
from baselines.protocol import Baseline
from baselines.tabular.mbie_eb import MBIEEB
from baselines.tabular.psrl import PSRL, TruePriorPSRL

AGENTS: dict[str, type[Baseline]] = {
    "random": Random,
    "dirichlet_mixture": DirichletMixture,
    "greedy": Greedy,
    "epsilon_greedy": EpsilonGreedy,
    "ucb": UCB,
    "thompson": Thompson,
    "psrl": PSRL,
    "psrl_true_prior": TruePriorPSRL,
    "mbie_eb": MBIEEB,
}
