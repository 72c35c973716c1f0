"""The one DQN (Mnih et al. 2015), for a batch of independent runs."""

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from baselines.choice import argmax
from baselines.deep.networks import Adam, Observations, QNetwork, Weights, draw_weights
from baselines.deep.replay import Replay, Sample
from baselines.deep.settings import DeepSettings
from baselines.protocol import Problem, Situation, Transition

Values = Float[Tensor, "task member batch action"]


class DeepLearner:
    """ε-greedy on a network that is fitted to one-step targets, in normalised rewards.

    Subclasses explore otherwise. A task learns only at its own active steps.
    """

    prior = "none"
    updates = "every step"
    members = 1

    def __init__(
        self,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        settings: DeepSettings,
        device: str,
    ) -> None:
        spaces = problem.spaces
        frames = settings.frames
        self.problem = problem
        self.rng = rng
        self.settings = settings
        self.device = device
        self.network = QNetwork(spaces, frames, settings.width, settings.depth)
        self.weights = draw_weights(self.network.layers, (tasks, self.members), rng, device)
        self.target = [part.clone() for part in self.weights]
        for part in self.weights:
            part.requires_grad_()
        self.adam = Adam(self.weights, settings.rate)
        # A step can fill two slots, and the ring must outlast one stack of frames.
        slots = min(settings.replay, 2 * problem.steps) + 2 * frames
        self.replay = Replay(spaces, tasks, slots, frames, self.members)
        self.steps, self.fits = np.zeros((2, tasks), np.int64)

    @torch.no_grad()
    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        tasks = len(self.steps)
        settings = self.settings
        if not situation.active.any():
            return np.zeros(tasks, int)
        seen = self.tensor(self.replay.view(situation.observation, situation.step))
        greedy = argmax(self.acting_values(seen).double().cpu().numpy(), self.rng)
        annealed = np.minimum((self.steps + 1) / max(settings.anneal, 1), 1)
        epsilon = 1 + annealed * (settings.epsilon - 1)
        dithers = self.rng.random(tasks) < epsilon
        random = self.rng.integers(self.problem.spaces.actions, size=tasks)
        return np.where(dithers, random, greedy)

    def observe(self, transition: Transition) -> None:
        settings = self.settings
        active = transition.situation.active
        if not active.any():
            return
        # Time running out ends no task, but nothing follows a bandit's pull.
        continues = ~transition.terminated & (self.problem.spaces.horizon != 1)
        self.replay.add(transition, self.stored_reward(transition), continues, self.draw_mask())
        self.steps += active
        due = active & (self.steps >= settings.warmup) & (self.steps % settings.period == 0)
        if due.any():
            self.fit(self.draw_sample(), due)
            self.fits += due
            copying = due & (self.fits % settings.target_period == 0)
            if copying.any():
                self.copy_to_target(copying)

    def fit(self, sample: Sample, due: Bool[np.ndarray, " task"]) -> None:
        """Take one step on the squared TD error, for every member of every task at once."""
        values = self.values(self.weights, self.tensor(sample.seen))
        action = self.tensor(sample.action)[:, None, :, None].expand(-1, self.members, -1, 1)
        errors = values.gather(-1, action)[..., 0] - self.targets(sample)
        loss = (self.tensor(sample.mask).mT * errors**2).mean(dim=-1).sum()
        self.adam.step(torch.autograd.grad(loss, self.weights, materialize_grads=True), due)

    @torch.no_grad()
    def targets(self, sample: Sample) -> Float[Tensor, "task member batch"]:
        """y = r + γ·max Q⁻(s′, ·) with the target network Q⁻, or y = r at a terminal state."""
        later = self.next_values(self.tensor(sample.next_seen))
        reward = self.tensor(sample.reward)[:, None]
        continues = self.tensor(sample.continues)[:, None]
        return reward + self.settings.discount * continues * later

    def values(self, weights: Weights, seen: Observations) -> Values:
        return self.network(weights, seen)

    def next_values(self, seen: Observations) -> Float[Tensor, "task member batch"]:
        return self.values(self.target, seen).amax(dim=-1)

    def acting_values(self, seen: Observations) -> Float[Tensor, "task action"]:
        return self.values(self.weights, seen)[:, 0, 0]

    def stored_reward(self, transition: Transition) -> Float[np.ndarray, " task"]:
        reward = self.problem.normalise(transition.reward)
        return np.clip(reward, -1, 1) if self.settings.clip_rewards else reward

    def draw_mask(self) -> Bool[np.ndarray, "task member"]:
        return np.ones((len(self.steps), 1), bool)

    def draw_sample(self) -> Sample:
        return self.replay.read(self.replay.draw(self.settings.batch_size, self.rng))

    def copy_to_target(self, which: Bool[np.ndarray, " task"]) -> None:
        rows = slice(None) if which.all() else self.tensor(which)
        for target, part in zip(self.target, self.weights, strict=True):
            target[rows] = part.detach()[rows]

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)

    def starts_episode(self, transition: Transition) -> Bool[np.ndarray, " task"]:
        """Mark where a new hypothesis is due: after an episode, or every so many steps."""
        if self.problem.spaces.horizon is None:
            return self.steps % round(1 / (1 - min(self.settings.discount, 0.999))) == 0
        return transition.terminated | transition.truncated
