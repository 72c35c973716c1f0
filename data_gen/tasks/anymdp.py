"""AnyMDP (Wang et al. 2025), drawn by its makers' sampler in the package `xenoverse`."""

from functools import lru_cache
from importlib.util import find_spec
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from baselines.errors import InputError
from baselines.options import options
from baselines.protocol import Problem, Spaces
from data_gen.tasks.base import Family
from data_gen.tasks.listed import ListedMDPs, Listing


@options
class AnyMDP(Family):
    """AnyMDP's random tasks, with pitfalls, noisy rewards and a goal. They are slow to draw."""

    states: Annotated[int, Field(ge=8, le=128)] = 16
    actions: Annotated[int, Field(ge=2, le=50)] = 5
    # The sampler draws a limit for each task. By default, all have the least that it draws.
    horizon: PositiveInt | None = None

    def problem(self, episodes: int | None = None) -> Problem:
        spaces = Spaces((self.states,), self.actions, self.horizon or max(4 * self.states, 100))
        # Rewards are unbounded. About half the tasks' means lie within this nominal range.
        steps = spaces.period * (episodes or 30)
        return Problem(spaces, steps, None, max_reward=2.0, min_reward=-1.5, ends_early=True)

    def check_installed(self) -> None:
        if not find_spec("xenoverse"):
            raise InputError(
                "anymdp needs xenoverse; in the clone, run `pip install '.[anymdp]'`"
            )

    def reward_range(self) -> None:
        return None

    def sample(self, count: int, rng: np.random.Generator) -> ListedMDPs:
        self.check_installed()
        seeds = rng.integers(2**32, size=count).tolist()
        drawn = [_draw(self.states, self.actions, seed) for seed in seeds]
        transitions, paid, noise, start, terminal = map(np.stack, zip(*drawn, strict=True))
        rewards = (transitions * paid).sum(axis=-1)
        variances = (transitions * noise**2).sum(axis=-1)
        listing = Listing(transitions, rewards, paid, start, terminal, np.sqrt(variances))
        return ListedMDPs(listing, self.problem().spaces.period, 0.0, noise_by_arrival=noise)


# A task takes up to seconds, and every agent and candidate of a comparison asks for it again.
@lru_cache(maxsize=512)
def _draw(states: int, actions: int, seed: int) -> tuple[np.ndarray, ...]:
    from xenoverse.anymdp import AnyMDPTaskSampler

    # The sampler reseeds NumPy's global generator, which the user's code may be using.
    kept = np.random.get_state()  # noqa: NPY002
    try:
        task = AnyMDPTaskSampler(states, actions, seed=seed)
    finally:
        np.random.set_state(kept)  # noqa: NPY002
    # Its own indices rise with progress, so agents get the shuffled labels.
    inner = np.argsort(task["state_mapping"])
    transitions, paid, noise = (
        task[key][inner][..., inner] for key in ("transition", "reward", "reward_noise")
    )
    terminal = np.isin(inner, task["s_e"])
    transitions[terminal] = np.eye(states)[terminal, None]
    paid[terminal] = 0
    noise[terminal] = 0
    start = np.bincount(task["s_0"], task["s_0_prob"], states)[inner]
    return transitions, paid, noise, start, terminal
