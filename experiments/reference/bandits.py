"""Multi-armed bandits."""

from baselines.bandit.bayes_optimal import BayesOptimal, optimal_value
from baselines.bandit.calibration import bernoulli_index
from baselines.bandit.ids import IDS
from baselines.bandit.thompson import Thompson
from baselines.bandit.ucb import UCB, UCB1, BayesUCB
from baselines.greedy import Greedy
from data_gen.tasks.bandits import BernoulliBandit, GaussianBandit, NormalBandit
from experiments.reference.checks import (
    EPSILONS,
    Check,
    Known,
    LowestIndexTies,
    exact,
    ordered,
    run,
    sampled,
    tuned,
)

RL2_AGENTS = {
    "random": {},
    "gittins": {},
    "thompson": {},
    "optimistic_thompson": {"draws": [4, 8, 16, 32]},
    "ucb1": {"pseudo_counts": True, "bonus": [0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7, 1.0]},
    "epsilon_greedy": {"pseudo_counts": True, "epsilon": EPSILONS},
    "greedy": {"pseudo_counts": True},
}
# Total reward by pulls and arms, in the order of RL2_AGENTS.
RL2_TABLE = {
    (10, 5): (5.0, 6.6, 5.7, 6.5, 6.7, 6.6, 6.6),
    (10, 10): (5.0, 6.6, 5.5, 6.2, 6.7, 6.6, 6.6),
    (10, 50): (5.1, 6.5, 5.2, 5.5, 6.6, 6.5, 6.5),
    (100, 5): (49.9, 78.3, 74.7, 77.9, 78.0, 75.4, 74.8),
    (100, 10): (49.9, 82.8, 76.7, 81.4, 82.4, 77.4, 77.1),
    (100, 50): (49.8, 85.2, 64.5, 67.7, 84.3, 78.3, 78.0),
    (500, 5): (249.8, 405.8, 402.0, 406.7, 405.8, 388.2, 380.6),
    (500, 10): (249.0, 437.8, 429.5, 438.9, 437.1, 408.0, 395.0),
    (500, 50): (249.6, 463.7, 427.2, 437.6, 457.6, 413.6, 402.8),
}
RL2_KNOWN = {
    (100, 10, "optimistic_thompson"): Known("C", 82.92, 0.25),
    (100, 10, "epsilon_greedy"): Known("B", 79.07, 0.29),
    (100, 10, "greedy"): Known("B", 79.11, 0.30),
    (100, 50, "optimistic_thompson"): Known("C", 77.47, 0.42),
    (100, 50, "epsilon_greedy"): Known("B", 81.12, 0.52),
    (500, 50, "optimistic_thompson"): Known("C", 458.30, 0.95),
    (500, 50, "greedy"): Known("B", 413.1, 2.7),
}


def exact_values(quick: bool) -> list[Check]:
    checks = []
    for discount, depth, indices in (
        (0.9, 150, (0.70289, 0.80006, 0.50013, 0.63463)),
        (0.99, 700, (0.86986, 0.91018, 0.70054, 0.78436)),
    ):
        for (a, b), index in zip(((1, 1), (2, 1), (1, 2), (2, 2)), indices, strict=True):
            case = f"Gittins index, Beta({a}, {b}), γ = {discount}"
            checks.append(exact(case, bernoulli_index(a, b, depth, discount), index, 4))
    for left, index in {2: 0.55556, 3: 0.59091, 10: 0.69807, 100: 0.86846}.items():
        case = f"Gittins index, Beta(1, 1), {left} pulls left"
        checks.append(exact(case, bernoulli_index(1, 1, left), index, 4))
    for arms, pulls, value, digits in (
        (2, 2, 13 / 12, 9),
        (2, 10, 6.021786, 6),
        (5, 10, 6.659988, 6),
        (10, 10, 6.713951, 6),
        (2, 60, 38.562343246635564, 9),
    ):
        case = f"Bayes-optimal reward, {arms} arms, {pulls} pulls"
        checks.append(exact(case, optimal_value(arms, pulls), value, digits))
    regret = run(BernoulliBandit(arms=2), BayesOptimal(), 5000 if quick else 50_000, 60).regret
    return [*checks, sampled("`bayes_optimal`, its regret in that case", regret, 1.43766)]


def dpt_paper(quick: bool) -> list[Check]:
    return [
        sampled(name, run(GaussianBandit(), agent, 2000 if quick else 10_000).regret, *figure)
        for name, agent, figure in (
            (
                "`thompson`, moment-matched prior",
                Thompson(prior="moment_matched"),
                (9.21, 0.35),
            ),
            ("`ucb`", UCB(), (10.05, 0.27)),
            ("`greedy`", Greedy(), (16.79, 2.59)),
        )
    ]


def rl2_bandits(quick: bool) -> list[Check]:
    checks = []
    for pulls, arms in [(10, 5), (100, 5)] if quick else RL2_TABLE:
        family, tasks = BernoulliBandit(arms=arms), 2000 if pulls * arms < 5000 else 500
        for (name, settings), reward in zip(
            RL2_AGENTS.items(), RL2_TABLE[pulls, arms], strict=True
        ):
            agent = tuned(family, name, tasks // 2, pulls, **settings)
            returns, case = (
                run(family, agent, tasks, pulls).returns,
                f"{pulls} pulls, {arms} arms: `{name}`",
            )
            known = RL2_KNOWN.get((pulls, arms, name))
            checks.append(sampled(case, returns, reward, runs=1000, rounding=0.05, known=known))
    return checks


def rl2_ties(quick: bool) -> list[Check]:
    """The experiment behind note B."""
    checks, agent = [], LowestIndexTies(Greedy(pseudo_counts=True))
    for (pulls, arms), rewards in RL2_TABLE.items():
        if pulls > 10:
            returns = run(
                BernoulliBandit(arms=arms), agent, 500 if quick else 2000, pulls
            ).returns
            checks.append(
                sampled(f"{pulls} pulls, {arms} arms", returns, rewards[-1], runs=1000)
            )
    return checks


def ten_arms(quick: bool) -> list[Check]:
    tasks = 250 if quick else 1000
    agents = {"ids": IDS(), "bayes_ucb": BayesUCB(), "thompson": Thompson(), "ucb1": UCB1()}
    regret = {
        name: run(BernoulliBandit(arms=10), a, tasks, 1000).regret for name, a in agents.items()
    }
    figures = ((17.4, 1.4), (22.2, 0.3), (28.2, 0.5), (129.5, 0.6))
    checks = [
        sampled(f"Bernoulli: `{name}`", regret[name], *figure)
        for name, figure in zip(agents, figures, strict=True)
    ]
    for name, figure in {"bayes_ucb": (63.5, 0.8), "thompson": (69.3, 0.9)}.items():
        checks.append(
            sampled(
                f"Gaussian: `{name}`", run(NormalBandit(), agents[name], tasks).regret, *figure
            )
        )
    if quick:
        return [*checks, ordered("`ids` < `thompson`", regret["ids"], regret["thompson"])]
    return [
        *checks,
        ordered("Bernoulli: " + " < ".join(f"`{n}`" for n in agents), *regret.values()),
    ]
