"""L ≤ V^π ≤ V* ≤ U, in every episode of a run."""

import numpy as np

from baselines import planning
from baselines.protocol import Transition
from baselines.tabular.euler import Euler
from baselines.tabular.orlc import ORLC
from data_gen.rollout import rollout
from data_gen.seeding import stream
from data_gen.tasks.river import River
from experiments.reference.checks import Check

# Small enough that the bounds become informative within the run.
FAMILY = River(states=2, horizon=2)


def audit(baseline: ORLC | Euler, tasks: int, episodes: int) -> tuple[float, float]:
    """Return the share of runs whose every certificate held, and the last mean width."""
    rng, problem = stream(0, "test", "certificates"), FAMILY.problem(episodes)
    sampled, agent = FAMILY.sample(tasks, rng), baseline.build(problem, tasks, rng)
    transitions, rewards = sampled.mdps
    optimum = planning.finite_horizon(sampled.mdps, FAMILY.horizon)[:, 0, 0].max(axis=-1)
    held = np.ones(tasks, bool)

    def check(time: int, transition: Transition) -> None:
        if transition.situation.step == 0:
            values = np.zeros((tasks, FAMILY.states))
            for step in reversed(range(FAMILY.horizon)):
                followed = agent.rows[:, None], np.arange(FAMILY.states), agent.policy[:, step]
                values = rewards[followed] + np.einsum(
                    "tsn,tn->ts", transitions[followed], values
                )
            lower, upper = agent.certificate.T
            held[(lower > values[:, 0] + 1e-12) | (upper < optimum - 1e-12)] = False

    rollout(sampled, agent, problem, rng, [check])
    return held.mean(), np.diff(agent.certificate).mean()


def certificates(quick: bool) -> list[Check]:
    tasks, episodes = (40, 15_000) if quick else (200, 100_000)
    agents = {"`orlc`": ORLC(), "`euler`": Euler(), "`euler`, strong": Euler(strong=True)}
    checks = []
    for name, baseline in agents.items():
        held, width = audit(baseline, tasks, episodes)
        # A width of H would hold without saying anything.
        ours, agrees = (
            f"{held:.0%}; last width {width:.3f}",
            held >= 0.95 and width < FAMILY.horizon,
        )
        checks.append(
            Check(f"{name}, {episodes:,} episodes", "at least 95%; width below 2", ours, agrees)
        )
    return checks
