"""Random play, which shows what an environment is like."""

from typing import Any, NamedTuple

import numpy as np

# The usual length of a walk.
STEPS = 200


class Step(NamedTuple):
    time: int
    seen: Any
    action: int
    arrival: Any
    reward: float
    terminated: bool
    truncated: bool


def random_walk(env: Any, rng: np.random.Generator, length: int = STEPS) -> list[Step]:
    steps: list[Step] = []
    seen = env.reset(seed=int(rng.integers(2**63)))[0]
    time = 0
    for action in env.action_space.start + rng.integers(env.action_space.n, size=length):
        arrival, reward, terminated, truncated, _ = env.step(int(action))
        steps.append(Step(time, seen, int(action), arrival, reward, terminated, truncated))
        if terminated or truncated:
            seen = env.reset()[0]
            time = 0
        else:
            seen = arrival
            time += 1
    return steps


def time_limit(env: Any, steps: list[Step]) -> int | None:
    """Return the registered limit, or else the one that the environment keeps by itself."""
    if env.spec.max_episode_steps:
        return env.spec.max_episode_steps
    cuts = {step.time + 1 for step in steps if step.truncated}
    if len(cuts) == 1:
        return cuts.pop()
    # MiniGrid's name for it.
    limit = getattr(env.unwrapped, "max_steps", None)
    return int(limit) if isinstance(limit, int | np.integer) and limit > 0 else None
