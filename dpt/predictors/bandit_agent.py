"""`ModelAgent` for a few bandits, where torch's calls would cost more than their work."""

from collections.abc import Mapping
from functools import partial
from typing import cast

import numpy as np
import safetensors.numpy
from jaxtyping import Float, Int, Shaped

from baselines.choice import categorical
from baselines.protocol import AgentFactory, Problem, Situation, Spaces, Transition
from baselines.tally import Tally
from data_gen.history import History
from dpt.model.folder import FILES, CheckpointRecord
from dpt.networks import bandit
from dpt.networks.scales import episodes_left, logit_unit, normalised
from dpt.networks.settings import Attention
from dpt.planning.method import stored_network

# From about here on, torch's larger products are faster.
MOST_TASKS = 16
Pulls = Shaped[np.ndarray, " task *pull"]


class BanditAgent:
    prior, updates, chunk = "learned", "every step", 1

    def __init__(
        self,
        stored: Mapping[str, np.ndarray],
        settings: Attention,
        reward_scale: float | None,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        temperature: float = 1.0,
    ) -> None:
        self.weights, self.blocks = bandit.arrange(stored, settings)
        self.settings, self.reward_scale = settings, reward_scale
        self.problem, self.rng, self.pulls = problem, rng, 0
        self.temperature = float(temperature * logit_unit(settings))
        self.tally, arms = Tally.empty(tasks, 1, problem.spaces.actions), problem.spaces.actions
        self.unread: list[tuple[Pulls, ...]] = [
            (np.zeros((tasks, 0), int), np.zeros((tasks, 0)))
        ]
        self.one_pull = np.zeros(tasks, int), np.ones(tasks, bool)
        self.is_tally = settings.context == "tally"
        shape = settings.layers, 2, settings.heads, arms + 1, settings.width // settings.heads
        self.caches = np.zeros(shape if self.is_tally else (tasks, *shape), np.float32)
        self.policy: Float[np.ndarray, "task arm"] | None = None

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        return categorical(self.action_probabilities(situation), self.rng)

    def action_probabilities(self, situation: Situation) -> Float[np.ndarray, "task arm"]:
        if self.policy is None:
            left = (
                float(episodes_left(self.problem, self.pulls)) if self.settings.budget else 1.0
            )
            self.policy = self._from_tally(left) if self.is_tally else self._from_pulls(left)
        return self.policy

    def observe(self, transition: Transition) -> None:
        self._add(transition.action, transition.reward, *self.one_pull)

    def recall(self, history: History) -> None:
        state = np.zeros(history.action.shape, int)
        self._add(history.action.astype(int), history.reward.astype(float), state, state == 0)

    def _add(self, actions: Pulls, rewards: Pulls, state: Pulls, every: Pulls) -> None:
        rewards = normalised(rewards, self.problem, self.reward_scale)
        self.pulls, self.policy = self.pulls + actions.size // len(actions), None
        if self.is_tally:
            self.tally.add(state, actions, rewards, state, every)
        else:
            self.unread.append(
                (actions.reshape(len(state), -1).copy(), rewards.reshape(len(state), -1))
            )

    def _from_tally(self, left: float) -> Float[np.ndarray, "task arm"]:
        assert isinstance(self.weights, bandit.TallyWeights)
        network = self.weights, self.blocks, self.settings.context_layers, self.caches
        totals = self.tally.counts[:, 0], self.tally.reward_sums[:, 0]
        return bandit.tally_policy(*network, *totals, left, self.temperature)

    def _from_pulls(self, left: float) -> Float[np.ndarray, "task arm"]:
        if self.pulls >= self.caches.shape[-2]:
            self.caches = np.pad(self.caches, [*[(0, 0)] * 4, (0, self.pulls), (0, 0)])
        if len(self.unread) > 1:
            self.unread = [tuple(map(np.hstack, zip(*self.unread, strict=True)))]
        actions, rewards = self.unread.pop()
        start = self.pulls - actions.shape[1]
        assert isinstance(self.weights, bandit.TransitionWeights)
        network = self.weights, self.blocks, self.caches
        return bandit.transition_policy(
            *network, start, actions, rewards, left, self.temperature
        )


def stored_bandit_player(record: CheckpointRecord, spaces: Spaces) -> AgentFactory | None:
    """Play a checkpoint without importing torch, if it is of a kind that can."""
    config = record.config
    if not bandit.serves(record.settings, config["reads_features"], spaces):
        return None
    stored = safetensors.numpy.load_file(record.folder / FILES[1])
    settings = cast(Attention, stored_network(config["architecture"]))
    return partial(BanditAgent, stored, settings, record.reward_scale)
