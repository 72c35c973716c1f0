"""A batch of finite MDPs, with their exact values. A bandit is one with a single state."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines import planning
from baselines.choice import categorical
from baselines.planning import MDPs, Tables
from baselines.protocol import Situation
from data_gen.tasks.base import Outcome, Tasks


@dataclass
class TabularTasks(Tasks):
    mdps: MDPs
    horizon: int | None
    # Rewards are Bernoulli, or Gaussian with this standard deviation.
    noise: Literal["bernoulli"] | float | Float[np.ndarray, " state"]
    # Episodes start in one of these, with equal probability.
    start_states: tuple[int, ...] = (0,)
    # Where rewards depend on the next state: a factor on each, with expectation one.
    payout: Float[np.ndarray, "state action next_state"] | None = None
    action_features: Float[np.ndarray, "task action feature"] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def rows(self) -> Int[np.ndarray, " task"]:
        return np.arange(len(self.mdps.rewards))

    def reset(self, rng: np.random.Generator) -> None:
        starts = np.array(self.start_states)
        count = len(self.rows)
        # With one start, `rng.choice` would draw no random number, and only cost time.
        is_fixed = len(starts) == 1
        self.state = starts.repeat(count) if is_fixed else rng.choice(starts, count)

    def scatter(self, rng: np.random.Generator) -> None:
        self.state = rng.integers(self.mdps.rewards.shape[1], size=len(self))

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return Situation(self.state, step, active, self.action_features)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        # The random numbers do not depend on the action, so all agents meet the same noise.
        state = self.state
        shape = self.mdps.rewards.shape
        count = len(self.rows)
        pair = np.ravel_multi_index((self.rows, state, action), shape)
        if shape[1] > 1:
            moves = self.mdps.transitions.reshape(-1, shape[1])
            self.state = categorical(moves.take(pair, axis=0), rng)
        else:
            # A bandit has nowhere to go, but its published results include this draw.
            rng.random(count)
        mean = self.mdps.rewards.take(pair)
        if self.payout is not None:
            mean = mean * self.payout[state, action, self.state]
        if isinstance(self.noise, str):
            reward = (rng.random(count) < mean).astype(float)
        else:
            noise = self.noise[state] if isinstance(self.noise, np.ndarray) else self.noise
            reward = mean + noise * rng.standard_normal(count)
        return self.state, reward, np.zeros(count, bool)

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        step = situation.step if self.horizon else 0
        return self.gaps[self.rows, step, situation.observation]

    def optimal_table(self) -> Bool[np.ndarray, "task step state action"]:
        return self.gaps <= 1e-12 * np.abs(self.mdps.rewards).max()

    def tables(self) -> Tables:
        transitions, rewards = self.mdps
        if isinstance(self.noise, str):
            return Tables(transitions, rewards, rewards * (1 - rewards))
        variances = np.square(self.noise)[..., None] + np.zeros_like(rewards)
        if self.payout is not None:
            variances += rewards**2 * (transitions * (self.payout - 1) ** 2).sum(axis=-1)
        return Tables(transitions, rewards, variances)

    def reward_range(self) -> list[float] | None:
        rewards = self.mdps.rewards
        paid = rewards if self.payout is None else rewards[..., None] * self.payout
        noise = np.max(0 if isinstance(self.noise, str) else self.noise)
        return reward_bounds(paid, rewards, noise)

    @cached_property
    def gaps(self) -> Float[np.ndarray, "task step state action"]:
        """V*ₕ(s) − Q*ₕ(s, a). Without resets: one step, of average-reward gaps."""
        if self.horizon is None:
            q = planning.average_reward(self.mdps)[1][:, None]
        else:
            q = planning.finite_horizon(self.mdps, self.horizon)
        return q.max(axis=-1, keepdims=True) - q


def reward_bounds(
    paid: Float[np.ndarray, "*any"], means: Float[np.ndarray, "task state action"], noise: float
) -> list[float]:
    """Allow for seven standard deviations of noise, and for rarer tasks than these."""
    margin = 7 * noise + np.ptp(means, axis=0).max() / 2
    return [float(f"{x:.6g}") for x in (paid.min() - margin, paid.max() + margin)]


def nominal_range(rewards: Float[np.ndarray, "*any"], digits: int = 6) -> tuple[float, float]:
    """Return Rmin and Rmax, to so many digits of their difference, which machines agree on."""
    low = float(rewards.min())
    span = float(np.ptp(rewards)) or 1.0
    places = digits - 1 - math.floor(math.log10(span))
    return round(low, places), round(low + span, places)
