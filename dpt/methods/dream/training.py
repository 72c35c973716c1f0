"""Meta-training DREAM (Liu et al. 2021, Algorithm 2), from a replay of whole trials."""

import copy
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from data_gen.rollout import rollout
from data_gen.seeding import stream
from data_gen.tasks.base import Family
from dpt.methods.dream.agent import DreamAgent
from dpt.methods.dream.network import Dream, DreamConfig, Episodes, Latents, Network
from dpt.methods.dream.settings import DreamSettings
from dpt.networks.inputs import one_hot
from dpt.runtime.devices import seeded
from dpt.training.trainer import Setup

# The standard deviation of z about f(μ).
NOISE = 0.1
DISCOUNT = 0.99


class Trials(nn.Module):
    """A ring of trials. Its tensors are buffers, so they are saved with the weights."""

    identity: Int[Tensor, " trial"]

    def __init__(self, blank: Episodes) -> None:
        super().__init__()
        self.register_buffer("identity", torch.zeros(len(blank.action), dtype=torch.int64))
        for name, column in blank._asdict().items():
            self.register_buffer(name, torch.stack([column, column]))

    def write(self, rows: Int[Tensor, " row"], identity: Tensor, both: list[Episodes]) -> None:
        self.identity[rows] = identity
        for name, *columns in zip(Episodes._fields, *both, strict=True):
            self.get_buffer(name)[:, rows] = torch.stack(columns)

    def read(self, rows: Int[Tensor, " row"], episode: int) -> Episodes:
        """Leave out the last steps, if none of these episodes is still active in them."""
        whole = Episodes(*(self.get_buffer(name)[episode, rows] for name in Episodes._fields))
        steps = int(whole.active.sum(dim=-1).max())
        return Episodes(
            inputs=whole.inputs[:, : steps + 1],
            action=whole.action[:, :steps],
            reward=whole.reward[:, :steps],
            active=whole.active[:, :steps],
        )


class Replayed(NamedTuple):
    """A batch of trials, which is also the learner's arguments."""

    identity: Int[Tensor, " trial"]
    explored: Episodes
    exploited: Episodes
    # For the trials that are exploited on f(μ). The rest use g(τ), as all do in a test.
    noise: Latents

    @property
    def weight(self) -> float:
        return 1.0


class Learner(nn.Module):
    """DREAM with its target networks and its replay. It is its own source of batches."""

    resumes_every = 1

    def __init__(
        self, family: Family, width: int, settings: DreamSettings, rows: int, seed: int
    ) -> None:
        super().__init__()
        self.family = family
        self.settings = settings
        self.rows = rows
        self.seed = seed
        self.problem = family.problem(2)
        spaces = self.problem.spaces
        with seeded(seed):
            self.policy = Dream(
                DreamConfig(asdict(spaces), width, settings.latent, family.identities)
            )
        self.target = copy.deepcopy(self.policy).requires_grad_(False)
        self.trials = Trials(Episodes.blank(settings.tasks * settings.rounds_kept, spaces))

    def draw(self, step: int) -> list[Replayed]:
        """Repeating a step repeats its writes, so a resumed run finds the same replay."""
        settings = self.settings
        rng = stream(self.seed, "train", "dream", step)
        if step % settings.round_steps == 0:
            self._play(step, rng)
        if step % settings.target_period == 0:
            self.target.load_state_dict(self.policy.state_dict())
        played = settings.tasks * min(step // settings.round_steps + 1, settings.rounds_kept)
        rows = self._tensor(rng.integers(played, size=self.rows))
        explored = self.trials.read(rows, episode=0)
        exploited = self.trials.read(rows, episode=1)
        noise = self._noise((self.rows + 1) // 2, rng)
        return [Replayed(self.trials.identity[rows], explored, exploited, noise)]

    def held_out(self) -> list[Replayed]:
        return []

    def forward(
        self, identity: Tensor, explored: Episodes, exploited: Episodes, noise: Latents
    ) -> dict[str, Tensor]:
        """Return the four parts of the loss, since its targets come from its own networks.

        exploiter   the TD error of Q(s, a | z), on the task's rewards
        bottleneck  λ · ‖f(μ)‖², where μ is the task's identity
        decoder     ‖f(μ) − g(τ)‖², for every prefix τ of the exploration episode
        explorer    the TD error of Q(τ, a), on `exploration_rewards`
        """
        model = self.policy
        target = self.target
        settings = self.settings
        encoded = model.encode(identity)
        guesses, decoded = model.decode(explored)
        distances = ((encoded.detach()[:, None] - guesses) ** 2).sum(dim=-1)
        is_prefix = nn.functional.pad(explored.active, (1, 0), value=True)
        rewards = exploration_rewards(distances.detach(), settings.step_cost)
        gained = explored._replace(reward=rewards)
        told = len(noise)
        z = torch.cat([encoded[:told] + noise, decoded[told:].detach()])
        return {
            "exploiter": td_loss(model.exploiter, target.exploiter, exploited, z),
            "bottleneck": settings.bottleneck * (encoded**2).sum(dim=-1).mean(),
            "decoder": (distances * is_prefix).sum() / is_prefix.sum(),
            "explorer": td_loss(model.explorer, target.explorer, gained, None),
        }

    @torch.no_grad()
    def _play(self, step: int, rng: np.random.Generator) -> None:
        settings = self.settings
        count = self.settings.tasks
        tasks = self.family.sample_split("train", count, rng)
        identity = self._tensor(tasks.identity)
        told = self.policy.encode(identity[: count // 2]) + self._noise(count // 2, rng)
        epsilon = settings.epsilon ** rng.random(count)
        agent = DreamAgent(self.policy, self.problem, count, rng, epsilon, told)
        rollout(tasks, agent, self.problem, rng, [])
        first = step // settings.round_steps % settings.rounds_kept * count
        self.trials.write(self._tensor(first + np.arange(count)), identity, agent.episodes)

    def _noise(self, count: int, rng: np.random.Generator) -> Latents:
        draws = rng.standard_normal((count, self.settings.latent), np.float32)
        return NOISE * self._tensor(draws)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.policy.device)


class SumOfErrors:
    def __call__(self, errors: dict[str, Tensor], target: None) -> Tensor:
        self.metrics = errors
        return torch.stack(list(errors.values())).sum()


def setup(family: Family, width: int, settings: DreamSettings, rows: int, seed: int) -> Setup:
    learner = Learner(family, width, settings, rows, seed)
    return Setup(learner, learner, SumOfErrors(), tuple, lambda _: None, learner.policy)


def exploration_rewards(
    distances: Float[Tensor, "task step+1"], cost: float
) -> Float[Tensor, "task step"]:
    """rₜ = ‖f(μ) − g(τ₀…ₜ)‖² − ‖f(μ) − g(τ₀…ₜ₊₁)‖² − cost (their Eq. 5).

    That is the information that the step gains about z, less its cost.
    """
    return distances[:, :-1] - distances[:, 1:] - cost


def td_loss(q: Network, target: Network, episodes: Episodes, z: Latents | None) -> Tensor:
    """The mean of (r + γ · Q̄(s′, argmax Q(s′, ·)) − Q(s, a))², where Q̄ is the target network.

    This is double Q-learning on whole episodes. Nothing follows the last active step.
    """
    values, _ = q(episodes.inputs, z)
    with torch.no_grad():
        target_values, _ = target(episodes.inputs, z)
        later = target_values.gather(-1, values.argmax(dim=-1, keepdim=True))
        continues = nn.functional.pad(episodes.active[:, 1:], (0, 1))
        targets = episodes.reward + DISCOUNT * continues * later[:, 1:, 0]
    taken = (values[:, :-1] * one_hot(episodes.action, values.shape[-1])).sum(dim=-1)
    return ((taken - targets) ** 2 * episodes.active).sum() / episodes.active.sum()
