"""A systematic search of a room."""

import numpy as np
from jaxtyping import Float, Int

from baselines.choice import categorical
from baselines.options import options
from baselines.protocol import Agent, Baseline, Problem, Situation
from baselines.tabular.room_sampling import RoomSampler


@options
class RoomSearch(Baseline):
    """Walk to the nearest cell that may still hold the target."""

    def build(self, problem: Problem, tasks: int, rng: np.random.Generator) -> Agent:
        return _Searcher(problem, tasks, rng, redraw="step")


class _Searcher(RoomSampler):
    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        return categorical(self.action_probabilities(situation), self.rng)

    def action_probabilities(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        possible = self.possible_cells[self.rows, self._sought()]
        distance = np.where(possible, self.room.distance[situation.observation], np.inf)
        return self._toward(distance == distance.min(axis=-1, keepdims=True), situation)
