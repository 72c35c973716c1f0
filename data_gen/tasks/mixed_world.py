"""One task of `mixed_mdp`: moves, and then traps, rewards and noise."""

from typing import Any, NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Float

from baselines.choice import categorical
from data_gen.tasks.mixed_moves import Moves, draw_moves, log_uniform

Marks = Bool[np.ndarray, " state"]


class World(NamedTuple):
    """One task, or a stack of them. A reward's mean is its pair's plus its move's."""

    moves: Float[np.ndarray, "*task state action next_state"]
    by_pair: Float[np.ndarray, "*task state action"]
    by_move: Float[np.ndarray, "*task state next_state"]
    # The standard deviations of Gaussian noise. NaN marks rewards of 0 or 1.
    deviations: Float[np.ndarray, "*task state action"]
    start: Float[np.ndarray, "*task state"]
    terminal: Bool[np.ndarray, "*task state"]
    reachable: Bool[np.ndarray, "*task state"]
    # The least and the most that a step pays, before Gaussian noise.
    bounds: Float[np.ndarray, "*task 2"]


class Draft:
    """Each method adds to the task. A goal's prize is 1 until all rewards are scaled."""

    def __init__(
        self,
        rng: np.random.Generator,
        states: int,
        actions: int,
        horizon: int | None,
        ends_early: bool,
    ) -> None:
        self.rng = rng
        self.states = states
        self.actions = actions
        self.horizon = horizon
        self.ends_early = ends_early
        self.moves = draw_moves(rng, states, actions, horizon)
        self.start = np.arange(states) == 0
        if self._chance(0.15) or horizon == 1:
            self.start[:-1] |= rng.random(states - 1) < log_uniform(rng, 0.1, 2)
            self.start[-1] |= horizon == 1
        self.by_pair = np.zeros((states, actions))
        self.by_move = np.zeros((states, states))
        self.terminal = np.zeros(states, bool)

    def world(self) -> World:
        if self._chance(0.55 if self.ends_early else 0.15):
            self._add_traps()
        depth = _depths(self.moves, self.start)
        within = np.isfinite(depth) & (depth < 0.8 * (self.horizon or np.inf) + 0.5)
        effort = _depths(self.moves, self.start, tries=True) if self._chance(0.5) else depth
        progress = np.where(within, effort, 0) / max(effort[within].max(), 1)
        has_costs = self._chance(0.3)
        if self._chance(0.62) and self.states > 2 and self.horizon != 1:
            self._add_goals(progress, has_costs)
            self._add_lure()
        else:
            self._add_dense_rewards(progress)
        self._add_costs(has_costs)

        if self.horizon is None:
            # Without resets, no mistake may be final.
            back = _depths(self.moves.transpose(2, 1, 0), np.arange(self.states) == 0)
            self.moves[np.isinf(back), -1] = np.eye(self.states)[0]
        reachable = np.isfinite(_depths(self.moves, self.start)) & (
            depth <= (self.horizon or np.inf)
        )
        deviations, bounds = self._add_noise(self._scale(reachable))
        moves = self.moves
        by_pair = self.by_pair
        if self._chance(0.3):
            # An action's label then says nothing of it in another state.
            order = self.rng.random(deviations.shape).argsort(axis=-1)
            pairs = np.arange(self.states)[:, None], order
            moves = moves[pairs]
            by_pair = by_pair[pairs]
            deviations = deviations[pairs]
        start = self.start / self.start.sum()
        return World(
            moves, by_pair, self.by_move, deviations, start, self.terminal, reachable, bounds
        )

    def _chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def _sometimes(self, value: Any, probability: float) -> Any:
        """Return the value with this probability, and otherwise zero."""
        return value if self._chance(probability) else 0

    def _leave(self, which: np.ndarray, ends: bool) -> None:
        """These states end the episode, or else lead to a start."""
        onward = np.eye(self.states)[which] if ends else self.start[None] / self.start.sum()
        self.terminal[which] = ends
        self.moves[which] = onward[:, None]

    def _add_traps(self) -> None:
        share = self.rng.uniform(0.03, 0.3)
        spreads = self._sometimes(self.rng.integers(8), 0.4)
        traps = self.rng.random(self.states) < share / (1 + spreads)
        # They may lie in lines.
        onward = self.moves[:, self.rng.integers(self.actions)].argmax(axis=-1)
        for _ in range(spreads):
            traps[onward[traps]] = True
        traps &= ~self.start
        penalty = self._sometimes(log_uniform(self.rng, 0.05, 30), 0.6)
        if self.ends_early and self._chance(0.7):
            self._leave(traps, ends=True)
            self.by_move[:, traps] -= penalty
        else:
            # Whoever would enter one is put back at once.
            falls = self.moves[..., traps].sum(axis=-1)
            self.moves[..., traps] = 0
            self.moves[..., 0] += falls
            self.by_pair -= penalty * falls

    def _add_goals(self, progress: Float[np.ndarray, " state"], has_costs: bool) -> None:
        """They are mostly far away, and the furthest pays the most."""
        rng = self.rng
        count = 1 if self._chance(0.6) else rng.integers(2, 7)
        rank = progress + log_uniform(rng, 0.03, 1) * rng.standard_normal(self.states)
        goals = np.flatnonzero((progress > 0) & ~self.terminal)
        goals = goals[np.argsort(-rank[goals])][:count]
        prizes = np.cumprod([1, *rng.uniform(0.1, 0.9, count)])[: len(goals)]
        ends = self.ends_early and self._chance(0.8)
        way = 0 if ends and self._chance(0.8) else rng.integers(4)
        paid_for = ("arriving", "any action", "one action", "one move")[way]
        if paid_for == "arriving":
            # Where every step costs something, ending the episode can be the only prize.
            ending_is_prize = ends and has_costs and self._chance(0.5)
            if not ending_is_prize:
                self.by_move[:, goals] += prizes
        elif ends:
            # An action takes the prize, and the last state stands for the end.
            pairs = goals, rng.integers(self.actions)
            self.by_pair[pairs] = prizes
            self.moves[pairs] = np.eye(self.states)[-1]
            goals = np.array([self.states - 1])
        elif paid_for == "one move":
            self.by_move[goals, categorical(self.moves[goals, 0], rng)] += prizes
        else:
            action = self._sometimes(rng.integers(self.actions), 0.3)
            if paid_for == "any action":
                self.by_pair[goals] += prizes[:, None]
            else:
                self.by_pair[goals, action] += prizes
        if ends or (not paid_for.startswith("one") and self._chance(0.55)):
            self._leave(goals, ends)

    def _add_lure(self) -> None:
        """A small reward for staying at the start, or for falling back."""
        if self._chance(0.4):
            lure = log_uniform(self.rng, 0.0005, 0.4)
            if self._chance(0.4):
                self.by_move[:, 0] += lure
            else:
                luring_states = 1 if self._chance(0.6) else self.states
                self.by_pair[:luring_states, -1] += lure

    def _add_dense_rewards(self, progress: Float[np.ndarray, " state"]) -> None:
        rng = self.rng
        states = self.states
        self.by_pair += _dense_rewards(rng, states, self.actions)
        if self._chance(0.4) and self.horizon != 1:
            size = log_uniform(rng, 0.3, 5)
            self.by_move += size * (progress**2 + 0.2 * rng.standard_normal(states))
            if self._chance(0.5):
                potential = log_uniform(rng, 0.1, 2) * rng.standard_normal(states)
                self.by_pair += potential[:, None]
                self.by_move -= potential

    def _add_costs(self, at_every_step: bool) -> None:
        rng = self.rng
        if at_every_step:
            self.by_pair -= log_uniform(rng, 0.005, 0.3)
        if self._chance(0.17):
            # Some actions cost more, except where they are of use.
            costly = np.isin(np.arange(self.actions), rng.integers(self.actions, size=2))
            stays = np.einsum("sas->sa", self.moves) > 0.99
            useless = stays if self._chance(0.5) else self.by_pair <= 0
            self.by_pair -= log_uniform(rng, 0.001, 1) * costly * useless
        if self._chance(0.06) and not self.ends_early:
            self.by_pair += rng.standard_normal() * 3

    def _scale(self, reachable: Marks) -> Float[np.ndarray, "2"]:
        """Make the largest reward or cost 1, and return the bounds."""
        self.by_pair[self.terminal] = 0
        self.by_move[self.terminal] = 0
        possible = (self.moves > 0) & (reachable & ~self.terminal)[:, None, None]
        paid = (self.by_pair[..., None] + self.by_move[:, None])[possible]
        if self.ends_early:
            paid = np.append(paid, 0)
        scale = np.abs(paid).max() or 1.0
        self.by_pair /= scale
        self.by_move /= scale
        return np.array([paid.min(), paid.max()]) / scale

    def _add_noise(
        self, bounds: Float[np.ndarray, "2"]
    ) -> tuple[Float[np.ndarray, "state action"], Float[np.ndarray, "2"]]:
        """Return the deviations, and the bounds as they then are."""
        rng = self.rng
        shape = self.by_pair.shape
        chances = [0.6, 0.25, 0.15] if self.states > 1 else [0.05, 0.4, 0.55]
        noise = ("none", "gaussian", "binary")[rng.choice(3, p=chances)]
        deviation = log_uniform(rng, 0.01, 0.7)
        deviations = np.full(shape, deviation if noise == "gaussian" else 0.0)
        if self._chance(0.3):
            deviations *= (self.by_pair != 0) * rng.uniform(0.3, 1.5, shape)
        has_costs = min(self.by_pair.min(), self.by_move.min()) < 0
        if noise == "binary" and not has_costs and bounds[1] > 0:
            rate = log_uniform(rng, 0.1, 1) ** rng.random()
            rate /= self.by_pair.max() + self.by_move.max()
            self.by_pair *= rate
            self.by_move *= rate
            deviations[:] = np.nan
            bounds = np.array([0.0, 1.0])
        deviations[self.terminal] = 0
        return deviations, bounds


def _dense_rewards(
    rng: np.random.Generator, states: int, actions: int
) -> Float[np.ndarray, "state action"]:
    kind = rng.choice(3, p=[0.45, 0.3, 0.25])

    def draw(*shape: int) -> np.ndarray:
        """Uniform, normal or skewed values."""
        return [rng.random(shape), rng.standard_normal(shape), rng.random(shape) ** 4][kind]

    rewards = draw(states, actions)
    # A state, or an action, may have an effect of its own.
    for shape in ((states, 1), (1, actions)):
        effect = draw(*shape) * log_uniform(rng, 0.3, 5)
        if rng.random() < 0.25:
            rewards += effect
    is_sparse = states > 1 and rng.random() < 0.35
    uniforms = rng.random(rewards.shape)
    paying_share = log_uniform(rng, 0.05, 0.6) if is_sparse else 1
    return np.where(uniforms < paying_share, rewards, 0)


def _depths(moves: Moves, start: Marks, tries: bool = False) -> Float[np.ndarray, " state"]:
    """Return the fewest steps to each state, or else the fewest tries that those would take."""
    chances = moves.max(axis=1)
    lengths = (chances > 0) / (chances.clip(0.005) if tries else 1)
    graph = scipy.sparse.csr_array(lengths)
    return scipy.sparse.csgraph.dijkstra(graph, indices=np.flatnonzero(start), min_only=True)
