"""Linear and contextual bandits."""

from baselines.bandit.thompson import Thompson
from baselines.bandit.ucb import UCB1
from baselines.linear.agents import LinUCB
from data_gen.tasks.contextual import ContextualBandit
from data_gen.tasks.digits import Digits
from data_gen.tasks.linear_bandit import LinearBandit
from experiments.reference.checks import Check, run, sampled

# Regret and its standard error by the number of arms, for LinUCB and for UCB.
BY_ARMS = {
    2: ((65, 7), (48, 3)),
    10: ((306, 14), (311, 7)),
    100: ((400, 19), (1997, 28)),
    1000: ((474, 31), (4113, 43)),
}


def many_arms(quick: bool) -> list[Check]:
    agents = {"linucb": LinUCB(alpha="ellipsoid"), "ucb1": UCB1(schedule="asymptotic")}
    checks = []
    for arms in (10, 100) if quick else BY_ARMS:
        family = ContextualBandit(arms=arms, noise=1, vectors="sphere", fixed_arms=True)
        for (name, agent), figure in zip(agents.items(), BY_ARMS[arms], strict=True):
            regret = run(family, agent, 30 if quick else 100, 5000).regret
            checks.append(sampled(f"{arms:,} arms: `{name}`", regret, *figure))
    return checks


def digits(quick: bool) -> list[Check]:
    return [
        sampled(
            f"`linucb`, α = {alpha}",
            run(Digits(), LinUCB(alpha=alpha), 5 if quick else 30).returns / 1797,
            reward,
            runs=5,
            rounding=0.005,
        )
        for alpha, reward in {0: 0.47, 0.25: 0.64, 1: 0.79}.items()
    ]


def dpt_linear(quick: bool) -> list[Check]:
    return [
        sampled(case, run(LinearBandit(), agent, 1000 if quick else 5000).regret, *figure)
        for case, agent, figure in (
            ("`linucb`, α = 1", LinUCB(), (3.92, 0.15)),
            ("`thompson`, per-arm prior", Thompson(prior="per_arm"), (18.30, 1.44)),
        )
    ]
