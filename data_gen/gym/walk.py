"""Random play, which shows what an environment is like."""

from typing import Any, NamedTuple

import numpy as np

from data_gen.gym.table import Dynamics

STEPS = 200


class Step(NamedTuple):
    time: int
    seen: Any
    action: int
    arrival: Any
    reward: float
    terminated: bool
    truncated: bool


def random_walk(env: Any, rng: np.random.Generator) -> list[Step]:
    steps: list[Step] = []
    seen, time = env.reset(seed=int(rng.integers(2**63)))[0], 0
    for action in env.action_space.start + rng.integers(env.action_space.n, size=STEPS):
        steps.append(step := Step(time, seen, int(action), *env.step(int(action))[:4]))
        ended = step.terminated or step.truncated
        seen, time = (env.reset()[0], 0) if ended else (step.arrival, time + 1)
    return steps


def follows(walk: list[Step], table: Dynamics | None, horizon: int) -> bool:
    """A wrapper or an option can make an environment depart from its table."""
    return table is not None and all(
        (
            (table.chance[step.seen, step.action] > 0)
            & (table.successor[step.seen, step.action] == step.arrival)
            & (table.reward[step.seen, step.action] == step.reward)
        ).any()
        and table.terminal[step.arrival] == step.terminated
        and step.truncated == (step.time == horizon - 1)
        and (step.time > 0 or table.start[step.seen] > 0)
        for step in walk
    )
