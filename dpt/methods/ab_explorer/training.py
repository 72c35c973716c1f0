"""Training the A/B explorer, by gradients through a simulator.

A batch's outcomes are taken to be Gaussian, which makes a whole run differentiable in the
shares (Che and Namkoong 2023).
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from baselines.batched.beliefs import Prior, Totals, leaders
from baselines.protocol import Spaces
from data_gen.io.share import Share
from data_gen.seeding import stream
from dpt.evaluation.batched import Experience
from dpt.methods.ab_explorer.model import ABExplorerConfig, ABExplorerModel
from dpt.methods.ab_explorer.network import softmax
from dpt.methods.ab_explorer.settings import ArmNetwork, batch_shares
from dpt.methods.ab_explorer.tasks import Draw, draw_like
from dpt.methods.protocol import Training
from dpt.training.trainer import Setup

# The share of runs that start from someone else's totals, as advice does.
TAKEN_OVER = 0.3


class Runs(NamedTuple):
    means: Float[Tensor, "arm task"]
    # Before the run, and in it.
    trials: Float[Tensor, "arm task"]
    pulls: Float[Tensor, " task"]
    # Standard normal. The last is that of the trials before the run.
    noise: Float[Tensor, "batch+1 arm task"]
    # Each batch's share of the run.
    sizes: list[float]
    weight: float = 1.0

    @property
    def rows(self) -> int:
        return len(self.pulls)

    def take(self, share: Share) -> "Runs":
        means, trials, pulls, noise = (
            each[..., share.rows] for each in (self.means, self.trials, self.pulls, self.noise)
        )
        return Runs(means, trials, pulls, noise, self.sizes, len(pulls) / self.rows)


@dataclass
class Simulator:
    tests: Draw
    # Over all of a step's runs.
    arms: int
    seed: int
    resumes_every: int = 1

    def draw(self, step: int) -> list[Runs]:
        """Each test is played twice, with opposite noise (antithetic sampling)."""
        rng = stream(self.seed, "train", "batches", step)
        means, usual_pulls, batches = self.tests(self.arms // 2, rng)
        tasks = means.shape[1]
        sizes = batch_shares(batches)
        pulls = usual_pulls * rng.lognormal(0, 0.5, tasks)
        before = pulls * 10 ** rng.uniform(-1.5, 1, tasks)
        before[rng.random(tasks) >= TAKEN_OVER] = 0
        trials = before * softmax(rng.normal(0, rng.exponential(1, tasks), means.shape), np)
        noise = rng.standard_normal((len(sizes) + 1, *means.shape))
        pairs = (means, means), (trials, trials), (pulls, pulls), (noise, -noise)
        tensors = [torch.tensor(np.concatenate(p, axis=-1), dtype=torch.float32) for p in pairs]
        return [Runs._make([*tensors, sizes, 1.0])]

    def held_out(self) -> Iterable[Runs]:
        return ()


class Regret(nn.Module):
    """Plays whole runs with the model, and returns each one's loss."""

    def __init__(self, model: ABExplorerModel, prior: Prior, aim: str) -> None:
        super().__init__()
        self.model = model
        self.prior = prior
        self.aim = aim

    def forward(self, runs: Runs) -> Float[Tensor, " task"]:
        """Return each run's regret, or its pick's, relative to what such a run usually costs.

        For the aim `reward`:  Σₜ Σₐ nₜₐ (μ* − mₜₐ).    For the aim `best`:  μ* − maxₐ mₐ.

        Arm a gets nₜₐ pulls in batch t, μ* is the best true mean, and m a posterior mean. That
        has the true mean's expectation, and shows what a pull teaches as a slope, where the
        true mean shows it only as a jump. So a value may be negative.
        """
        means, trials, pulls, noise, sizes, _ = runs
        prior = self.prior
        best = means.amax(0)
        variance = means * (1 - means) if prior.is_binary else torch.ones_like(means)
        outcome_sd = None if prior.is_binary else torch.ones_like(pulls)

        def outcomes(count: Tensor, z: Tensor) -> Tensor:
            deviation = torch.where(count > 0, (count * variance + 1e-6).sqrt(), 0)
            return count * means + deviation * z

        regret = torch.zeros_like(pulls)
        sums = outcomes(trials, noise[-1])
        for number, size in enumerate(sizes):
            belief = prior.belief(Totals(trials, sums, outcome_sd), torch)
            if self.aim == "reward" and number == len(sizes) - 1:
                shares = leaders(belief.mean, torch)
            else:
                shares = self.model(belief, trials, size * pulls, sum(sizes[number:]) * pulls)
            given = shares * size * pulls
            regret = regret + (given * (best - belief.mean)).sum(0)
            trials = trials + given
            sums = sums + outcomes(given, noise[number])

        # The scale leaves out the true spread, or it would change the prior.
        deviation = variance.mean(0).sqrt() + 1e-4
        usual_gap = prior.spread * (deviation**2 if prior.is_binary else deviation)
        usual_error = 1 / (1 / usual_gap + (pulls / len(means)).sqrt() / deviation)
        if self.aim == "reward":
            return regret / (pulls * (usual_error + sizes[0] * usual_gap))
        final = prior.belief(Totals(trials, sums, outcome_sd), torch)
        return (best - final.mean.amax(0)) / usual_error


def setup(network: ArmNetwork, training: Training) -> Setup:
    experience = Experience(training.recipe)
    tests = partial(draw_like, experience)
    simulator = Simulator(tests, training.schedule.batch_size, training.seed)
    spaces = training.problem.spaces
    return setup_on(simulator, network, spaces, experience.prior, experience.batching.aim)


def setup_on(
    simulator: Simulator, network: ArmNetwork, spaces: Spaces, prior: Prior, aim: str
) -> Setup:
    config = ABExplorerConfig(
        width=network.width, layers=network.layers, spaces=asdict(spaces), prior=prior._asdict()
    )
    model = ABExplorerModel(config, simulator.seed)
    return Setup(
        source=simulator,
        context=lambda runs: (runs,),
        label=lambda _: None,
        network=Regret(model, prior, aim),
        loss=lambda regrets, _: regrets.mean(),
        model=model,
    )
