"""Tabular MDPs."""

from dataclasses import replace

from baselines.priors.dirichlet import DirichletPrior
from baselines.priors.rewards import GaussianRewards
from baselines.tabular.beb import BEB
from baselines.tabular.mbie_eb import MBIEEB
from baselines.tabular.psrl import PSRL, OptimisticPSRL
from baselines.tabular.rmax import RMax
from baselines.tabular.ucrl2 import UCRL2
from data_gen.tasks.random_mdp import RandomMDP
from data_gen.tasks.riverswim import RiverSwim
from data_gen.tasks.six_arms import SixArms
from dpt.evaluation.scoring import Arena
from experiments.reference.checks import Check, LowestIndexTies, ordered, run, sampled, tuned

RL2_AGENTS = ("random", "psrl", "optimistic_psrl", "ucrl2", "beb", "epsilon_greedy", "greedy")
# Total reward by episodes, in the order of RL2_AGENTS.
RL2_TABLE = {
    10: (100.1, 138.1, 144.1, 146.6, 150.2, 132.8, 134.8),
    25: (250.2, 408.8, 425.2, 424.1, 427.8, 377.3, 368.8),
    50: (499.7, 904.4, 930.7, 918.9, 917.8, 823.3, 769.3),
    75: (749.9, 1417.1, 1449.2, 1427.6, 1422.6, 1293.9, 1172.9),
    100: (999.4, 1939.5, 1973.9, 1942.1, 1935.1, 1778.2, 1578.5),
}
RL2_NOTES = {"psrl": "D", "optimistic_psrl": "D", "beb": "D", "ucrl2": "E"}


def strehl(quick: bool) -> list[Check]:
    river, checks = RiverSwim(version="strehl"), []
    for case, family, agent, computed, reproduced in (
        ("RiverSwim, `mbie_eb`, C = 0.4", river, MBIEEB(bonus=0.4), (3.15, 0.03), 3.08),
        ("RiverSwim, `rmax`, m = 16", river, RMax(visits=16), (3.00, 0.06), 3.01),
        ("SixArms, `mbie_eb`, C = 0.8", SixArms(), MBIEEB(bonus=0.8), (10.1, 0.7), 8.3),
        ("SixArms, `rmax`, m = 6", SixArms(), RMax(visits=6), (2.6, 0.3), 2.5),
    ):
        millions = run(family, agent, 100 if quick else 500).returns / 1e6
        checks.append(sampled(f"{case} (recomputed)", millions, *computed))
        checks.append(sampled(f"{case} (reproduced)", millions, reproduced, runs=10))
    return checks


def osband(quick: bool) -> list[Check]:
    checks = []
    for case, family, optimum, published in (
        ("Episodes of 20", RiverSwim(), 500 * 3.397264, (68.8, 1260)),
        ("No resets", RiverSwim(horizon=None), 10_000 * 0.428622, (106, 3640)),
    ):
        # The paper's regret is the optimal value less the reward collected.
        psrl, ucrl2 = (
            optimum - run(family, a, 100 if quick else 500).returns for a in (PSRL(), UCRL2())
        )
        checks += [
            sampled(f"{case}: `psrl`", psrl, published[0], runs=20),
            sampled(f"{case}: `ucrl2`", ucrl2, published[1], runs=20, note="A"),
            ordered(f"{case}: `psrl` < `ucrl2`", psrl, ucrl2),
        ]
    shrunk = tuned(RiverSwim(), "ucrl2", 10 if quick else 100, 500)
    regrets = (run(RiverSwim(), agent, 100).regret for agent in (shrunk, PSRL()))
    checks.append(ordered("Episodes of 20, by gaps: tuned `ucrl2` < `psrl`", *regrets))
    return checks


def rl2_mdps(quick: bool) -> list[Check]:
    family, checks = RandomMDP(), []
    for episodes in [10] if quick else RL2_TABLE:
        for name, reward in zip(RL2_AGENTS, RL2_TABLE[episodes], strict=True):
            returns = run(family, tuned(family, name, 250, episodes), 1000, episodes).returns
            case, note = f"{episodes} episodes: `{name}`", RL2_NOTES.get(name, "")
            checks.append(sampled(case, returns, reward, runs=1000, note=note))
    return checks


def rl2_variants(quick: bool) -> list[Check]:
    """The experiments behind notes D and E."""
    family, zero_mean = RandomMDP(), DirichletPrior(1.0, GaussianRewards(0.0, 1.0, 1.0))
    variants = {
        "psrl": ("prior mean 0", PSRL()),
        "optimistic_psrl": ("prior mean 0, 10 draws", OptimisticPSRL(draws=10)),
        "beb": ("prior mean 0, β = 24", BEB(bonus=8)),
        "ucrl2": ("widths × 0.1, untried reward 0", UCRL2(bonus=0.1, untried="zero")),
    }
    checks = []
    for episodes in [10] if quick else RL2_TABLE:
        arena = Arena(
            family, replace(family.problem(episodes), prior=zero_mean), 0, "test", 1000
        )
        for name, (how, agent) in variants.items():
            published, case = (
                RL2_TABLE[episodes][RL2_AGENTS.index(name)],
                f"{episodes} episodes: `{name}`, {how}",
            )
            checks.append(sampled(case, arena.score(agent.build).returns, published, runs=1000))
    for case, agent, episodes, figure in (
        ("`psrl`, true prior", PSRL(), 10, (133.3, 0.5)),
        ("`psrl`, true prior", PSRL(), 25, (403.2, 1.8)),
        (
            "`beb`, true prior, β = 0, ties to action 0",
            LowestIndexTies(BEB(bonus=0)),
            10,
            (150.0, 0.8),
        ),
    ):
        returns = run(family, agent, 1000 if quick else 4000, episodes).returns
        checks.append(sampled(f"{episodes} episodes: {case} (recomputed)", returns, *figure))
    return checks
