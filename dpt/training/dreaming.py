"""Meta-training DREAM (Liu et al. 2021, Algorithm 2), from a replay of whole trials."""

import copy
import math
from dataclasses import asdict

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from data_gen.io.share import Share
from data_gen.rollout import rollout
from data_gen.seeding import stream
from dpt.config.recipe import Recipe
from dpt.config.settings import TrainSettings
from dpt.model.checkpoint import seeded
from dpt.model.dream import Dream, DreamAgent, DreamConfig, Episodes, Latents, Network
from dpt.model.inputs import one_hot
from dpt.training.objective import Loss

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
        inputs, *columns = (self.get_buffer(name)[episode, rows] for name in Episodes._fields)
        steps = int(columns[-1].sum(dim=-1).max())
        return Episodes(inputs[:, : steps + 1], *(column[:, :steps] for column in columns))


class Dreaming:
    section = "train"
    rows = resumes_every = 1

    def __init__(self, recipe: Recipe) -> None:
        self.seed, self.family, self.method = recipe.seed, recipe.task, recipe.dream
        self.settings: TrainSettings = recipe.train
        self.problem = recipe.task.problem(2)
        spaces, sizes = self.problem.spaces, (recipe.model.width, recipe.dream.latent)
        with seeded(recipe.seed):
            self.model = Dream(DreamConfig(asdict(spaces), *sizes, recipe.task.identities))
        self.target = copy.deepcopy(self.model).requires_grad_(False)
        self.trials = Trials(
            Episodes.blank(self.method.tasks * self.method.rounds_kept, spaces)
        )
        self.learner: nn.Module = nn.ModuleDict(
            {"policy": self.model, "target": self.target, "trials": self.trials}
        )

    def loss(self, step: int, share: Share) -> Loss:
        """Repeating a step repeats its writes, so a resumed run finds the same replay."""
        method, model, rng = self.method, self.model, stream(self.seed, "train", "dream", step)
        if step % method.round_steps == 0:
            self._play(step, rng)
        if step % method.target_period == 0:
            self.target.load_state_dict(model.state_dict())
        played = method.tasks * min(step // method.round_steps + 1, method.rounds_kept)
        rows = self._tensor(rng.integers(played, size=self.settings.batch_size))
        explored, exploited = (self.trials.read(rows, episode) for episode in range(2))
        encoded = model.encode(self.trials.identity[rows])

        guesses, decoded = model.decode(explored)
        distances = ((encoded.detach()[:, None] - guesses) ** 2).sum(dim=-1)
        is_prefix = nn.functional.pad(explored.active, (1, 0), value=True)
        gained = exploration_rewards(distances.detach(), method.step_cost)
        # Half of the trials are exploited on g(τ), as all are in a test.
        half = (len(rows) + 1) // 2
        z = torch.cat([self._noisy(encoded[:half], rng), decoded[half:].detach()])
        parts = {
            "exploiter": td_loss(model.exploiter, self.target.exploiter, exploited, z),
            "bottleneck": method.bottleneck * (encoded**2).sum(dim=-1).mean(),
            "decoder": (distances * is_prefix).sum() / is_prefix.sum(),
            "explorer": td_loss(
                model.explorer, self.target.explorer, explored._replace(reward=gained), None
            ),
        }
        tokens = explored.action.numel() + exploited.action.numel()
        return Loss(torch.stack(list(parts.values())).sum(), tokens, parts)

    def validation_loss(self) -> float:
        return math.nan

    @torch.no_grad()
    def _play(self, step: int, rng: np.random.Generator) -> None:
        method, count = self.method, self.method.tasks
        tasks = self.family.sample_split("train", count, rng)
        identity = self._tensor(tasks.identity)
        told = self._noisy(self.model.encode(identity[: count // 2]), rng)
        epsilon = method.epsilon ** rng.random(count)
        agent = DreamAgent(self.model, self.problem, count, rng, epsilon, told)
        rollout(tasks, agent, self.problem, rng, [])
        first = step // method.round_steps % method.rounds_kept * count
        self.trials.write(self._tensor(first + np.arange(count)), identity, agent.episodes)

    def _noisy(self, encoded: Latents, rng: np.random.Generator) -> Latents:
        return encoded + NOISE * self._tensor(rng.standard_normal(encoded.shape, np.float32))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.model.device)


def exploration_rewards(
    distances: Float[Tensor, "task step+1"], cost: float
) -> Float[Tensor, "task step"]:
    """The information that a step gains about z, less its cost (their Eq. 5)."""
    return distances[:, :-1] - distances[:, 1:] - cost


def td_loss(q: Network, target: Network, episodes: Episodes, z: Latents | None) -> Tensor:
    """Double Q-learning on whole episodes. Nothing follows the last active step."""
    values, _ = q(episodes.inputs, z)
    with torch.no_grad():
        later = target(episodes.inputs, z)[0].gather(-1, values.argmax(dim=-1, keepdim=True))
        continues = nn.functional.pad(episodes.active[:, 1:], (0, 1))
        targets = episodes.reward + DISCOUNT * continues * later[:, 1:, 0]
    taken = (values[:, :-1] * one_hot(episodes.action, values.shape[-1])).sum(dim=-1)
    return ((taken - targets) ** 2 * episodes.active).sum() / episodes.active.sum()
