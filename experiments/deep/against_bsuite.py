"""Our Deep Sea beside bsuite's, step for step. It needs `pip install bsuite`."""

import json
from typing import Any

import numpy as np

from baselines.priors.deep_sea import sea
from data_gen.tasks.deep_sea import SeaTasks
from experiments.pages import ROOT

# What bsuite did in a small case, for the tests.
RECORDING = ROOT / "tests/data_gen/bsuite_deep_sea.json"


def record(size: int, episodes: int) -> dict[str, Any]:
    from bsuite.environments.deep_sea import DeepSea

    env, rng, steps = DeepSea(size, seed=0, mapping_seed=42), np.random.default_rng(size), []
    right = env._action_mapping.astype(int)
    for episode in range(episodes):
        seen, bad = env.reset(), env.bsuite_info()["total_bad_episodes"]
        # From always right to always left, so that both walls and the treasure are met.
        chance = 1 - episode / (episodes - 1)
        while not seen.last():
            cell = np.argwhere(seen.observation)[0].tolist()
            action = int(right[*cell] ^ (rng.random() >= chance))
            seen = env.step(action)
            is_bad = seen.last() and env.bsuite_info()["total_bad_episodes"] > bad
            steps.append([cell, action, seen.reward, seen.last(), is_bad])
    return {"right": right.tolist(), "steps": steps}


def replay(recording: dict[str, Any]) -> int:
    """Return the number of steps, having checked that ours agree with each."""
    size, rng = len(recording["right"]), np.random.default_rng(0)
    world = sea(size)
    right = np.append(np.array(recording["right"])[world.row, world.column], 0)
    tasks = SeaTasks(world, right[None])
    for time, (cell, action, reward, last, is_bad) in enumerate(recording["steps"]):
        if time % size == 0:
            tasks.reset(rng)
        (state,) = tasks.situation(time % size, np.ones(1, bool)).observation
        _, paid, terminated = tasks.step(np.array([action]), rng)
        assert [world.row[state], world.column[state]] == cell
        assert abs(paid[0] - reward) < 1e-12
        assert terminated[0] == last
        assert is_bad == (last and paid[0] < 0.5)
    return len(recording["steps"])


def bsuite() -> None:
    steps = sum(replay(record(size, episodes=500)) for size in (2, 5, 10, 20, 50))
    RECORDING.write_text(json.dumps(record(5, episodes=12)) + "\n")
    print(f"All {steps:,} steps agree with bsuite.")
