"""Exact posterior sampling and systematic search in a room, by ruling hypotheses out."""

from typing import Literal

import numpy as np
from jaxtyping import Bool, Float, Int

from baselines.choice import categorical
from baselines.options import options
from baselines.priors.rooms import ORDERS, RoomPrior, room
from baselines.protocol import Agent, Baseline, Problem, Situation, Transition

Redraw = Literal["refuted", "step"] | None
UPDATES = {None: "every episode", "refuted": "once refuted", "step": "every step"}


class RoomSampler:
    """Draws the targets and the actions' order, and takes a shortest way.

    The posterior is uniform on what is still possible, and factorises.
    """

    def __init__(
        self, problem: Problem, tasks: int, rng: np.random.Generator, redraw: Redraw
    ) -> None:
        belief = problem.require_prior(RoomPrior, "a room")
        self.prior = problem.describe(belief)
        self.updates = UPDATES[redraw]
        self.rng = rng
        self.redraw = redraw
        self.rows = np.arange(tasks)
        self.room = room(belief.size)
        self.pays_once = belief.targets > 1
        self.orders = ORDERS if belief.permuted else ORDERS[:1]
        self.possible_orders = np.ones((tasks, len(self.orders)), bool)
        self.possible_cells = np.ones((tasks, belief.targets, belief.size**2), bool)
        if belief.known_target is not None:
            self.possible_cells &= np.arange(belief.size**2) == belief.known_target
        self.order = np.zeros(tasks, int)
        self.targets = np.zeros((tasks, belief.targets), int)
        # Targets that have paid in this episode, which its rewards reveal.
        self.collected = np.zeros(tasks, int)
        # The target being walked to. An agent that learns only between episodes ignores
        # rewards, and moves on where its draw says that it was paid.
        self.heading = np.zeros(tasks, int)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        if situation.step == 0 or self.redraw == "step":
            self._draw(np.ones(len(self.rows), bool))
        elif self.redraw == "refuted":
            cells = np.take_along_axis(self.possible_cells, self.targets[..., None], axis=-1)
            self._draw(~(cells.all(axis=(1, 2)) & self.possible_orders[self.rows, self.order]))
        target = self.targets[self.rows, self._sought() if self.redraw else self.heading]
        moves = self.room.toward[target, situation.observation]
        actions = np.take_along_axis(moves, self.orders[self.order], axis=-1)
        return categorical(actions.astype(float), self.rng)

    def optimal_action_posterior(
        self, situation: Situation
    ) -> Float[np.ndarray, "task action"]:
        """Return P(a* | all that was observed), with tied actions sharing equally."""
        return self._toward(self.possible_cells[self.rows, self._sought()], situation)

    def observe(self, transition: Transition) -> None:
        cell = transition.situation.observation
        arrived = transition.next_observation
        predicted = self.room.successor[cell[:, None], self.orders.T[transition.action]]
        self.possible_orders &= predicted == arrived[:, None]

        paid = transition.reward > 0
        sought = self._sought()
        searching = self.collected == sought
        self.possible_cells[self.rows[paid], sought[paid]] = False
        tried = self.rows[searching], sought[searching], arrived[searching]
        self.possible_cells[tried] = paid[searching]
        if self.pays_once:
            self.collected += paid
        reached = arrived == self.targets[self.rows, self.heading]
        self.heading = np.minimum(self.heading + reached, self.targets.shape[1] - 1)
        self.collected[transition.truncated] = 0
        self.heading[transition.truncated] = 0

    def _toward(
        self, cells: Bool[np.ndarray, "task cell"], situation: Situation
    ) -> Float[np.ndarray, "task action"]:
        """Return each action's chance of starting a shortest way to one of these cells."""
        moves = self.room.toward[:, situation.observation]
        by_move = np.einsum("tc,ctm->tm", cells, moves / moves.sum(axis=-1, keepdims=True))
        # Once every target has paid, all actions are alike.
        by_move[self.collected == self.targets.shape[1]] = 1
        by_action = np.einsum("to,toa->ta", self.possible_orders, by_move[:, self.orders])
        return by_action / by_action.sum(axis=-1, keepdims=True)

    def _sought(self) -> Int[np.ndarray, " task"]:
        """Return the number of the target that pays next."""
        return np.minimum(self.collected, self.targets.shape[1] - 1)

    def _draw(self, due: Bool[np.ndarray, " task"]) -> None:
        self.order[due] = categorical(self.possible_orders[due], self.rng)
        for target in range(self.targets.shape[1]):
            self.targets[due, target] = categorical(self.possible_cells[due, target], self.rng)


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
