"""The error of MBIE-EB's model, beside the simulation lemma's bound on it."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from baselines import planning
from baselines.greedy import empirical_mdps
from baselines.protocol import Transition
from baselines.simulation_lemma import policy_values, value_error_bound
from baselines.tabular.mbie_eb import MBIEEB
from baselines.tally import Tally
from data_gen.rollout import rollout
from data_gen.seeding import stream
from data_gen.tasks.riverswim import RiverSwim

DISCOUNT, RUNS = 0.9, 100


def draw(path: Path, steps: int = 100_000) -> None:
    family, rng = RiverSwim(version="cs234"), stream(0, "test", "simulation lemma")
    tasks, problem = family.sample(RUNS, rng), family.problem(steps)
    times = np.unique(np.geomspace(10, steps, 40).round().astype(int))
    tally, errors, bounds = Tally.empty(RUNS, states=6, actions=2), [], []

    policy = planning.discounted(tasks.mdps, DISCOUNT).argmax(axis=-1)

    def record(time: int, transition: Transition) -> None:
        transition.add_to(tally)
        if time + 1 in times:
            model = empirical_mdps(tally, problem.reward_origin)
            believed, true = (policy_values(m, policy, DISCOUNT) for m in (model, tasks.mdps))
            errors.append(abs(believed - true).max(axis=-1))
            bounds.append(value_error_bound(model, tasks.mdps, DISCOUNT, problem.max_reward))

    agent = MBIEEB(bonus=2.0, discount=DISCOUNT).build(problem, RUNS, rng)
    rollout(tasks, agent, problem, rng, [record])
    assert np.all(np.array(errors) <= np.array(bounds)), "the simulation lemma failed"

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for label, values, colour in (
        ("Bound", bounds, "#0072B2"),
        ("True error", errors, "#D55E00"),
    ):
        low, median, high = np.quantile(values, [0.1, 0.5, 0.9], axis=1)
        axes.loglog(times, median, color=colour, label=label)
        axes.fill_between(times, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel="Steps of MBIE-EB", ylabel="Largest error in the policy's value")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=130)
