"""DREAM as an agent."""

import numpy as np
import torch
from jaxtyping import Float, Int

from baselines.choice import argmax
from baselines.protocol import Problem, Situation, Transition
from dpt.methods.dream.network import Dream, Episodes, Latents, State


class DreamAgent:
    """Explores for one episode, and exploits in the rest.

    In training it is ε-greedy, and is told z for the first few tasks.
    """

    prior = "learned"
    updates = "every step"

    def __init__(
        self,
        model: Dream,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        epsilon: float | Float[np.ndarray, " task"] = 0.0,
        told: Latents | None = None,
    ) -> None:
        self.model = model
        self.spaces = problem.spaces
        self.tasks = tasks
        self.rng = rng
        self.epsilon = epsilon
        self.told = told
        # The exploration episode, and the latest one after it.
        self.episodes: list[Episodes] = []
        self.z: Latents | None = None
        self.state: State = None

    @torch.no_grad()
    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        if situation.step == 0:
            self._start_episode(situation)
        if not situation.active.any():
            return np.zeros(self.tasks, int)
        policy = self.model.explorer if self.z is None else self.model.exploiter
        inputs = self.episodes[-1].inputs[:, situation.step, None]
        q, self.state = policy(inputs, self.z, self.state)
        greedy = argmax(q[:, 0].double().cpu().numpy(), self.rng)
        random = self.rng.integers(self.spaces.actions, size=self.tasks)
        return np.where(self.rng.random(self.tasks) < self.epsilon, random, greedy)

    def observe(self, transition: Transition) -> None:
        step = transition.situation.step
        active = transition.situation.active
        if not active.any():
            return
        episode = self.episodes[-1]
        one_hot_action = transition.action[:, None] == np.arange(self.spaces.actions)
        seen = np.hstack([transition.next_observation, one_hot_action])
        # The last feature is the time.
        episode.inputs[:, step + 1, :-1] = torch.from_numpy(seen)
        episode.action[:, step] = torch.from_numpy(transition.action)
        episode.reward[:, step] = torch.from_numpy(transition.reward)
        episode.active[:, step] = torch.from_numpy(active)

    def _start_episode(self, situation: Situation) -> None:
        if len(self.episodes) == 1:
            _, self.z = self.model.decode(self.episodes[0])
            if self.told is not None:
                self.z[: len(self.told)] = self.told
        episode = Episodes.blank(self.tasks, self.spaces, self.model.device)
        (size,) = self.spaces.observation_shape
        episode.inputs[:, 0, :size] = torch.from_numpy(situation.observation)
        self.episodes[1:] = [episode]
        self.state = None
