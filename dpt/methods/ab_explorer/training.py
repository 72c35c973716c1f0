"""Training the explorer for batches, by gradients through a simulator.

A batch's outcomes are taken to be Gaussian, which makes a whole run differentiable in the
shares (Che and Namkoong 2023).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from baselines.batched.beliefs import PerArm, PerTask, Prior, Totals, leaders
from data_gen.io.share import Share
from data_gen.seeding import stream
from dpt.config.batching import BatchSchedule, held_batches
from dpt.methods.ab_explorer.network import (
    BatchExplorer,
    initial_weights,
    shares_of,
    softmax,
)
from dpt.methods.registry import COMPANION
from dpt.runtime.resume import save_state
from dpt.training.monitor import Monitor
from dpt.training.trainer import Setup, train

# The share of runs that start from someone else's totals, as advice does.
TAKEN_OVER = 0.3
# Draws about so many arms' means, in units of the noise, with runs' pulls and their batches.
Draw = Callable[[int, np.random.Generator], tuple[PerArm, PerTask, int]]


class Runs(NamedTuple):
    means: Float[Tensor, "arm task"]
    # Before the run, and in it.
    trials: Float[Tensor, "arm task"]
    pulls: Float[Tensor, " task"]
    luck: Float[Tensor, "batch arm task"]
    # Each batch's share of the run.
    sizes: list[float]
    weight: float = 1.0

    @property
    def rows(self) -> int:
        return len(self.pulls)

    def take(self, share: Share) -> "Runs":
        parts = [
            each[..., share.rows] for each in (self.means, self.trials, self.pulls, self.luck)
        ]
        means, trials, pulls, luck = parts
        return Runs(means, trials, pulls, luck, self.sizes, len(pulls) / self.rows)


@dataclass
class Simulator:
    tasks: Draw
    schedule: BatchSchedule
    seed: int
    resumes_every: int = 1

    def draw(self, step: int) -> list[Runs]:
        rng = stream(self.seed, "train", "batches", step)
        means, usual, count = self.tasks(self.schedule.batch_size // 2, rng)
        tasks = means.shape[1]
        sizes = held_batches(count)
        pulls = usual * rng.lognormal(0, 0.5, tasks)
        before = pulls * 10 ** rng.uniform(-1.5, 1, tasks) * (rng.random(tasks) < TAKEN_OVER)
        trials = before * softmax(rng.normal(0, rng.exponential(1, tasks), means.shape), np)
        luck = rng.standard_normal((len(sizes) + 1, *means.shape))
        # Each task is played twice, with opposite luck.
        pairs = (means, means), (trials, trials), (pulls, pulls), (luck, -luck)
        tensors = [torch.tensor(np.concatenate(p, axis=-1), dtype=torch.float32) for p in pairs]
        return [Runs._make([*tensors, sizes, 1.0])]

    def held_out(self) -> Iterable[Runs]:
        return ()


class Player(nn.Module):
    def __init__(self, prior: Prior, aim: str, weights: dict[str, np.ndarray]) -> None:
        super().__init__()
        self.prior = prior
        self.aim = aim
        self.weights: Any = nn.ParameterDict({k: torch.tensor(v) for k, v in weights.items()})

    def matrices(self) -> list[nn.Parameter]:
        return [w for name, w in self.weights.items() if name.startswith(("own", "pooled"))]

    def forward(self, runs: Runs) -> Float[Tensor, " task"]:
        """Return each run's regret, or its pick's, relative to what such a run usually costs.

        An arm is taken to pay its posterior mean. That has the true mean's expectation, and
        shows what a pull teaches as a slope, where the true mean shows it only as a jump.
        The level's luck makes its value noisy, even negative, but cancels in the gradient.
        """
        means, trials, pulls, luck, sizes, _ = runs
        prior = self.prior
        best = means.amax(0)
        variance = means * (1 - means) if prior.is_binary else torch.ones_like(means)
        noise = None if prior.is_binary else torch.ones_like(pulls)
        regret = 0 * pulls

        def outcomes(count: Tensor, luck: Tensor) -> Tensor:
            return count * means + (count * variance + 1e-6).sqrt() * luck * (count > 0)

        sums = outcomes(trials, luck[-1])
        for number, size in enumerate(sizes):
            belief = prior.belief(Totals(trials, sums, noise), torch)
            if self.aim == "reward" and number == len(sizes) - 1:
                shares = leaders(belief.mean, torch)
            else:
                left = sum(sizes[number:]) * pulls
                shares = shares_of(self.weights, belief, trials, size * pulls, left, torch)
            given = shares * size * pulls
            regret = regret + (given * (best - belief.mean)).sum(0)
            trials = trials + given
            sums = sums + outcomes(given, luck[number])

        # The scale leaves out the true spread, or it would change the prior.
        deviation = variance.mean(0).sqrt() + 1e-4
        gap = prior.spread * deviation ** (1 + prior.is_binary)
        error = 1 / (1 / gap + (pulls / len(means)).sqrt() / deviation)
        if self.aim == "reward":
            return regret / (pulls * (error + sizes[0] * gap))
        return (best - prior.belief(Totals(trials, sums, noise), torch).mean.amax(0)) / error


class BatchMonitor(Monitor):
    def _save(self) -> None:
        player = self.setup.model
        save_state(self.out, player, self.optimizers, self.progress)
        weights = {name: values.detach().numpy() for name, values in player.weights.items()}
        BatchExplorer(player.prior, dict(self.recipe), self.progress, weights).save(self.out)
        self.saved = self.progress["step"]


def train_batch_explorer(
    prior: Prior, tasks: Draw, schedule: BatchSchedule, recipe: dict[str, Any], out: Path
) -> None:
    """Its tensors are too small to gain from a GPU, or from a second thread."""
    weights = initial_weights(
        schedule.width, schedule.layers, stream(recipe["seed"], "weights")
    )
    player: Any = Player(prior, recipe["task"]["aim"], weights)
    source = Simulator(tasks, schedule, recipe["seed"])
    setup = Setup(
        source, player, lambda x, _: x.mean(), lambda runs: (runs,), lambda _: None, player
    )
    with threadpool_limits(1):
        train(
            setup,
            schedule,
            BatchMonitor(out, COMPANION, schedule, None, None, torch.device("cpu"), recipe),
        )
