"""Exact posterior sampling on a bus grid, by ruling out layouts."""

import numpy as np
from jaxtyping import Int

from baselines.choice import categorical
from baselines.priors.buses import GOAL_AT, MAP_AT, BusPrior, cell_of, town
from baselines.protocol import Problem, Situation, Transition
from baselines.tabular.room_sampling import UPDATES, Redraw


class BusSampler:
    """Draws a layout that is still possible, and takes a shortest way in it.

    It reads the map if it happens to step on it. While no goal is shown, it draws one too.
    """

    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, redraw: Redraw
    ) -> None:
        belief = problem.require_prior(BusPrior, "a bus grid")
        self.town = town(belief.distracting)
        self.rng = rng
        self.redraw = redraw
        self.prior = problem.describe(belief)
        self.updates = UPDATES[redraw]
        self.rows = np.arange(tasks)
        self.possible = np.ones((tasks, len(self.town.successor)))
        self.layout = np.zeros(tasks, int)
        self.goal = np.zeros(tasks, int)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        seen = situation.observation
        if situation.step == 0:
            shown = seen[:, GOAL_AT:MAP_AT]
            is_shown = shown.any(axis=-1, keepdims=True)
            self.goal = categorical(np.where(is_shown, shown, 1), self.rng)
        due = np.full(len(seen), situation.step == 0 or self.redraw == "step")
        if self.redraw == "refuted":
            due |= self.possible[self.rows, self.layout] == 0
        self.layout[due] = categorical(self.possible[due], self.rng)
        shortest = self.town.toward(self.layout, cell_of(seen), self.goal)
        return categorical(shortest.astype(float), self.rng)

    def observe(self, transition: Transition) -> None:
        rows = np.flatnonzero(transition.situation.active)
        seen = transition.situation.observation[rows]
        arrival = transition.next_observation[rows]
        expected = self.town.successor[:, cell_of(seen), transition.action[rows]].T
        self.possible[rows] *= expected == cell_of(arrival)[:, None]
        sees_map = arrival[:, MAP_AT:].any(axis=-1)
        if sees_map.any():
            self.possible[rows[sees_map]] = arrival[sees_map, MAP_AT:]
