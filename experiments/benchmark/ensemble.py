"""An update of a bootstrapped DQN, beside the loop that one would first write."""

import copy
from collections.abc import Iterator

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from baselines.deep.agents import BootstrappedDQN
from baselines.protocol import Spaces
from data_gen.rollout import rollout
from data_gen.tasks.deep_sea import DeepSea
from dpt.networks.inputs import one_hot
from experiments.benchmark.timing import Row, against, fastest


class PlainMember:
    """One member of a bootstrapped DQN, as ordinary modules."""

    def __init__(self, spaces: Spaces, settings: BootstrappedDQN) -> None:
        nn, width, self.settings = torch.nn, settings.width, settings
        self.trained, self.prior = (
            nn.Sequential(
                nn.Linear(spaces.states, width),
                nn.ReLU(),
                nn.Linear(width, width),
                nn.ReLU(),
                nn.Linear(width, spaces.actions),
            )
            for _ in range(2)
        )
        self.target = copy.deepcopy(self.trained)
        self.optimizer = torch.optim.Adam(self.trained.parameters(), settings.rate)

    def fit(self, seen, action, reward, next_seen, continues) -> None:
        with torch.no_grad():
            now, later = (self.settings.prior_scale * self.prior(x) for x in (seen, next_seen))
            targets = reward + self.settings.discount * continues * (
                self.target(next_seen) + later
            ).amax(dim=-1)
        values = (self.trained(seen) + now).gather(-1, action[:, None])[:, 0]
        self.optimizer.zero_grad()
        (values - targets).square().mean().backward()
        self.optimizer.step()


def ensemble() -> Iterator[Row]:
    family, rng, settings = DeepSea(horizon=20), np.random.default_rng(0), BootstrappedDQN()
    problem = family.problem(200)
    agent = BootstrappedDQN(warmup=problem.steps + 1).build(problem, 1, rng)
    rollout(family.sample(1, rng), agent, problem, rng, [])
    samples = [agent.draw_sample() for _ in range(20)]
    members = [PlainMember(problem.spaces, settings) for _ in range(settings.members)]

    def batched() -> None:
        for sample in samples:
            agent.fit(sample, np.ones(1, bool))

    def looped() -> None:
        for sample in samples:
            seen, action, reward, next_seen, continues, _ = (
                torch.from_numpy(c[0]) for c in sample
            )
            seen, next_seen = (one_hot(x, problem.spaces.states) for x in (seen, next_seen))
            for member in members:
                member.fit(seen, action, reward, next_seen, continues)

    with threadpool_limits(1):
        times = [fastest(work) / len(samples) for work in (batched, looped)]
    yield against("An update of `bootstrapped_dqn`'s 20 members", *times, "one by one")
