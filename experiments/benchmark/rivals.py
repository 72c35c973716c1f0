"""Our baselines, beside the same rules in other libraries."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from baselines.deep.agents import DeepBaseline
from baselines.errors import InputError
from baselines.registry import AGENTS
from data_gen.rollout import rollout
from data_gen.tasks.bandits import BernoulliBandit
from data_gen.tasks.random_mdp import RandomMDP
from data_gen.tasks.river import River
from experiments.benchmark.timing import Row, against, shown, step_time

BATCH, THEIR_TASKS = 500, 100
# rlberry's Q-learning breaks ties by order, and mistakes a time limit for an ending. Neither
# matters with Gaussian rewards and no resets.
RULES = {
    "MABWiser": (BernoulliBandit(), ("ucb1", "thompson")),
    "SMPyBandits": (BernoulliBandit(), ("ucb1", "thompson", "kl_ucb", "bayes_ucb")),
    "rlberry": (RandomMDP(horizon=None), ("q_learning",)),
}


def rivals(python: str | None) -> Iterator[Row]:
    for library, (family, rules) in RULES.items() if python else ():
        problem, rng = family.problem(), np.random.default_rng(0)
        tasks = family.sample(THEIR_TASKS, rng)
        moves, means = (table.tolist() for table in tasks.mdps)
        given = [m[0] for m in means] if problem.spaces.is_bandit else [*zip(moves, means)]  # noqa: B905
        for rule in rules:
            if not (timed := _ask(python, library, rule, given, problem.steps)):
                break
            build, theirs = AGENTS[rule]().build, timed[0] / THEIR_TASKS / problem.steps
            ours, paid = build(problem, THEIR_TASKS, rng), []
            rollout(
                tasks, ours, problem, rng, [lambda _, step, to=paid: to.append(step.reward)]
            )
            lead = np.sum(paid, axis=0) - timed[1]
            assert abs(lead.mean()) < 4 * lead.std() / THEIR_TASKS**0.5, "the rules differ"
            for count in (1, BATCH):
                work = f"A step of `{rule}`, " + (
                    "one task" if count == 1 else f"{count} tasks"
                )
                yield against(work, step_time(family, build, count, runs=5), theirs, library)


def _ask(python: str, *job: object) -> tuple[float, list[float]] | None:
    line = [python, Path(__file__).with_name("rival_loops.py")]
    done = subprocess.run(
        line, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def agents() -> Iterator[Row]:
    """Every classical agent that fits, at its defaults."""
    for name, family in {"bernoulli_bandit": BernoulliBandit(), "river": River()}.items():
        times = {}
        for agent, options in AGENTS.items():
            # A search at every step is in a class of its own.
            if not issubclass(options, DeepBaseline) and agent != "bamcp":
                with suppress(InputError):
                    times[agent] = step_time(family, options().build, BATCH)
        slowest, median = max(times, key=times.__getitem__), np.median([*times.values()])
        yield [
            f"A step of the slowest of {len(times)} agents on `{name}`, {BATCH} tasks",
            f"{shown(times[slowest])}, `{slowest}`",
            f"{shown(median)}, the median agent",
            f"{times[slowest] / median:.0f}× the time",
        ]
