"""Models choosing actions: through `Policy`, and on batches of tasks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np

import dpt
from baselines.bandit.thompson import Thompson
from data_gen.tasks.bandits import BernoulliBandit
from data_gen.tasks.river import River
from dpt.model.checkpoint import load_agent
from dpt.predictors.models import new_model
from dpt.predictors.players import player
from experiments.benchmark.environments import env_step
from experiments.benchmark.timing import Row, against, seconds, step_time, tenfold
from experiments.past_experiments import doses, write_history
from experiments.pretrain import FOLDER


def policy_step(checkpoint: object, family: str, steps: int, **options: object) -> float:
    """The best of three runs, each of a new `Policy`. The task's own steps are subtracted."""
    name = f"data_gen.gym.export:dpt/{family}-v0"
    env = gymnasium.make(name, steps=steps)
    is_bandit = env.observation_space.n == 1

    def play(policy: dpt.Policy) -> None:
        state = int(env.reset(seed=0)[0])
        for _ in range(steps):
            if is_bandit:
                policy.observe(action := policy.act(), env.step(action)[1])
                continue
            arrival, reward, _, truncated, _ = env.step(action := policy.act(state))
            policy.observe(action, reward, state, int(arrival))
            state = int(env.reset()[0] if truncated else arrival)

    policies = (dpt.Policy(checkpoint, seed=0, **options) for _ in range(3))
    together = min(seconds(partial(play, policy)) for policy in policies) / steps
    return together - env_step(name, steps=steps)


def policy() -> Iterator[Row]:
    """A DPT plays no longer than it was trained to, or the posterior would take over."""
    thompson = step_time(BernoulliBandit(), Thompson().build, 1, 1000)
    with TemporaryDirectory() as explorer:
        settings = {"explorer.minutes": 0.05, "device": "cpu"}
        dpt.train(dpt.load_recipe("bernoulli_bandit", settings), None, explorer)
        for name, checkpoint, family, steps, options in (
            ("a DPT", FOLDER / "bernoulli_bandit", "bernoulli_bandit", 100, {}),
            ("a DPT", FOLDER / "gaussian_bandit", "gaussian_bandit", 500, {}),
            ("an explorer", explorer, "bernoulli_bandit", 1000, {"episodes": 1000}),
            ("the generalist", "generalist", "bernoulli_bandit", 1000, {"actions": 5}),
            (
                "an A/B test",
                "ab_test",
                "bernoulli_bandit",
                1000,
                {"actions": 5, "traffic": 1000},
            ),
            ("a DPT", FOLDER / "river", "river", 200, {}),
        ):
            work = f"`Policy.act` and `observe`, {name} on `{family}`"
            time = policy_step(checkpoint, family, steps, **options)
            yield against(work, time, thompson, "a step of `thompson`")


def models() -> Iterator[Row]:
    """A DPT's or a backbone's time does not depend on its weights, so these are untrained."""
    with TemporaryDirectory() as scratch:
        rng, file = np.random.default_rng(0), Path(scratch) / "history.csv"
        write_history(file, doses(50, rng), rng.integers(10, 201, (50, 6)))
        recipe = dpt.load_recipe("past_experiments", {"task.file": str(file)})
    family, model = (
        recipe.task,
        new_model(recipe.model.network, recipe.task, recipe.data_problem, 0),
    )
    ours, thompson = (
        step_time(family, each, 500, 100) for each in (player(model), Thompson().build)
    )
    yield against("A pull of `past_experiments`' DPT, 500 tasks", ours, thompson, "`thompson`")

    generalist, river = (load_agent(FOLDER / name) for name in ("generalist", "river"))
    yield tenfold(
        "A step of `river`'s DPT, {} tasks", partial(step_time, River(), river, episodes=10), 50
    )
    yield tenfold(
        "A step of the generalist on `river`, {} episodes",
        partial(step_time, River(), generalist, 50),
        20,
    )
    yield tenfold(
        "A step of the generalist on `river`, {} states",
        lambda states: step_time(River(states=states), generalist, 10, 20),
        6,
    )
    for backbone in ("hf:llama", "examples.backbone:GRU"):
        recipe = dpt.load_recipe("gaussian_bandit", {"model.backbone": backbone})
        build = player(new_model(recipe.model.network, recipe.task, recipe.data_problem, 0))
        work = f"A pull of the backbone `{backbone}`, 50 tasks of {{}} pulls"
        yield tenfold(work, partial(step_time, recipe.task, build, 50, runs=1), 100)
