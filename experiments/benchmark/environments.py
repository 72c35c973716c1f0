"""Gymnasium's environments as families, and the user's own families and agents."""

from collections.abc import Iterator
from functools import partial

import gymnasium
import numpy as np

from baselines.blind import Random
from baselines.protocol import Problem
from data_gen.gym.family import GymFamily
from data_gen.own.agent import OwnAgent
from data_gen.own.function import OwnFamily
from data_gen.tasks.bandits import BernoulliBandit
from data_gen.tasks.random_mdp import RandomMDP
from experiments.benchmark.timing import Row, against, fastest, step_time

STEPS = 20_000


def arms(count: int, rng: np.random.Generator, size: int) -> np.ndarray:
    return rng.random((count, size))


def walks(count: int, rng: np.random.Generator, size: int) -> dict[str, object]:
    moves, rewards = (
        rng.dirichlet(np.ones(size), (count, size, 5)),
        rng.random((count, size, 5)),
    )
    return {"transitions": moves, "rewards": rewards, "noise": 1.0}


class OwnRandom:
    def __init__(self, problem: Problem, tasks: int, rng: np.random.Generator) -> None:
        self.draw = partial(rng.integers, problem.spaces.actions, size=tasks)

    def act(self, situation: object) -> np.ndarray:
        return self.draw()

    def observe(self, transition: object) -> None:
        pass


def env_step(name: str, **options: object) -> float:
    """Random play of one task from its seeding, resets included."""
    env = gymnasium.make(name, **options)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=STEPS).tolist()

    def play() -> None:
        env.reset(seed=0)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return fastest(play, 2) / STEPS


def vector_step(name: str, count: int) -> float:
    """The same for Gymnasium's own batch of live environments, which checks nothing."""
    envs = gymnasium.make_vec(name, count, "sync")
    actions = np.random.default_rng(0).integers(envs.single_action_space.n, size=STEPS)

    def play() -> None:
        envs.reset(seed=0)
        for each in actions.reshape(-1, count):
            envs.step(each)

    return fastest(play, 2) / STEPS


def adapter() -> Iterator[Row]:
    for name, how, episodes in (
        ("FrozenLake-v1", "by its table", 10),
        ("CartPole-v1", "live", 2),
    ):
        family, alone = GymFamily(family=f"gym:{name}"), env_step(name)
        for tasks in (50, 500):
            ours = step_time(family, Random().build, tasks, episodes)
            yield against(f"A step of `gym:{name}`, {how}, {tasks} tasks", ours, alone, "alone")
    yield against("The same", ours, vector_step(name, tasks), "in a `SyncVectorEnv`")


def own() -> Iterator[Row]:
    play = partial(step_time, build=Random().build, tasks=500, runs=3)
    for size in (10, 100):
        for function, kind, ours in (
            ("arms", f"bandit, {size} arms", BernoulliBandit(arms=size)),
            ("walks", f"MDP, {size} states", RandomMDP(states=size, horizon=20)),
        ):
            family = OwnFamily(family=f"{__name__}:{function}", arguments={"size": size})
            times = (play(each, episodes=20) for each in (family, ours))
            yield against(f"A step of an own {kind}, 500 tasks", *times, "built in")
    for tasks in (50, 500):
        agents = OwnAgent(f"{__name__}:OwnRandom", ()), Random()
        times = (play(BernoulliBandit(), build=each.build, tasks=tasks) for each in agents)
        yield against(f"A step of an own agent, {tasks} tasks", *times, "built in")
