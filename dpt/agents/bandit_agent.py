"""`ModelAgent` for a few bandits, where torch's calls would cost more than their work."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float, Int

from baselines.choice import categorical
from baselines.protocol import Problem, Situation, Transition
from baselines.tally import Tally
from data_gen.history import History
from dpt.config.networks import Attention
from dpt.model import bandit
from dpt.model.scales import episodes_left, logit_unit, normalised

# From about here on, torch's larger products are faster.
MOST_TASKS = 16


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
        self.unread = [(np.zeros((tasks, 0), int), np.zeros((tasks, 0)))]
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
        self._add(transition.action[:, None], transition.reward[:, None])

    def recall(self, history: History) -> None:
        self._add(history.action.astype(int), history.reward.astype(float))

    def _add(
        self, actions: Int[np.ndarray, "task pull"], rewards: Float[np.ndarray, "task pull"]
    ) -> None:
        rewards = normalised(rewards, self.problem, self.reward_scale)
        self.pulls, self.policy = self.pulls + actions.shape[1], None
        if self.is_tally:
            state = np.zeros(actions.shape, int)
            self.tally.add(state, actions, rewards, state, where=state == 0)
        else:
            self.unread.append((actions.copy(), rewards))

    def _from_tally(self, left: float) -> Float[np.ndarray, "task arm"]:
        network = self.weights, self.blocks, self.settings.context_layers, self.caches
        totals = self.tally.counts[:, 0], self.tally.reward_sums[:, 0]
        return bandit.tally_policy(*network, *totals, left, self.temperature)

    def _from_pulls(self, left: float) -> Float[np.ndarray, "task arm"]:
        if self.pulls >= self.caches.shape[-2]:
            self.caches = np.pad(self.caches, [*[(0, 0)] * 4, (0, self.pulls), (0, 0)])
        columns = zip(*self.unread, strict=True)
        new = self.unread[0] if len(self.unread) == 1 else [np.hstack(c) for c in columns]
        self.unread, start = [], self.pulls - new[0].shape[1]
        network = self.weights, self.blocks, self.caches
        return bandit.transition_policy(*network, start, *new, left, self.temperature)
