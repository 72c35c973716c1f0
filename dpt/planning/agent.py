"""The explorer as an agent: its network gives the beliefs, and a planner acts on them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from baselines.choice import categorical
from baselines.learner import TallyLearner
from baselines.protocol import Problem, Situation, Transition
from baselines.tally import Tally
from data_gen.history import History, run_length
from dpt.networks.inputs import Evidence
from dpt.networks.scales import extended
from dpt.networks.tensors import evidence
from dpt.planning import planner
from dpt.planning.network import Prediction
from dpt.planning.plans import Beliefs, Plans
from dpt.planning.posterior import posterior

# The network reads again once a pair's count, or else the run, has grown by these factors.
COUNT_GROWTH = 1.4
RUN_GROWTH = 1.1
# It reads so many microseconds' worth at once, which stays in the processor's cache.
CHUNK = 6000
# The network's values differ by rounding alone, to within this.
TIE = 1e-6
# In full doubt, a prior over moves is worth at most so many of them.
DOUBTED_WEIGHT = 4


class ExplorerAgent(TallyLearner):
    """`bonus` is the planner's c, for all tasks or each. `readings` limits a run's cost."""

    prior = "learned"

    def __init__(
        self,
        model: Any,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        bonus: float | Float[np.ndarray, " task"] | None = None,
        readings: float | None = None,
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.model = model
        spaces = problem.spaces
        self.time = 0
        self.steps = problem.steps
        self.origin: Float[np.ndarray, " task"] | float = problem.reward_origin
        self.unit = problem.reward_span
        self.beliefs = Beliefs.empty(tasks, spaces.states, spaces.actions)
        weights = np.zeros(tasks) + (model.config.bonus if bonus is None else bonus)
        self.plans = Plans.empty(weights, spaces.states, spaces.horizon or 2**31)
        # Those that the run's growth does not take are for the counts'.
        most = readings or model.settings.most_readings(problem)
        self.growth = max(RUN_GROWTH, problem.steps ** (1 / most))
        self.spare = np.full(tasks, most - math.log(problem.steps, self.growth))
        self.planning_work = model.settings.planning_work
        # When the network is next to read, and before when no new plan is affordable.
        self.read_at, self.busy_until = np.zeros((2, tasks))
        self.planned_counts = self.tally.counts.copy()
        self.stale = np.ones(tasks, bool)

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        return categorical(self.action_probabilities(situation), self.rng)

    def action_probabilities(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        """The best actions share it equally."""
        active = np.flatnonzero(situation.active)
        if self.time >= self.steps:
            self.steps = extended(self.steps, self.time)
            self.read_at[:] = 0
        left = self.steps - self.time - 1
        if len(active):
            self._replan(active, left)
        return _greedy(self._action_values(self.plans, situation, left))

    def report_beliefs(self, situation: Situation) -> dict[str, np.ndarray]:
        """Return each pair's posterior, and the bonus and the policy of the present plan."""
        left = max(self.steps - self.time - 1, 0)
        self._replan(self.rows, left)

        def in_every_state(plans: Plans) -> Float[np.ndarray, "task state action"]:
            states = range(self.problem.spaces.states)
            asked = [replace(situation, observation=np.full_like(self.rows, s)) for s in states]
            return np.stack([self._action_values(plans, each, left) for each in asked], axis=1)

        # Both look ahead to the same values, so they differ by this step's bonus alone.
        nothing = np.zeros(len(self.rows))
        with_bonus = in_every_state(self.plans)
        without = in_every_state(self.plans._replace(bonus=nothing, optimism=nothing))
        bonus = (with_bonus - without) * self.plans.unit[:, None, None] * self.unit
        believed = posterior(self.beliefs, self.tally, self.origin, self.unit)
        return believed._asdict() | {"bonus": bonus, "probability": _greedy(with_bonus)}

    def _action_values(
        self, plans: Plans, situation: Situation, left: int
    ) -> Float[np.ndarray, "task action"]:
        spaces = self.problem.spaces
        active = np.flatnonzero(situation.active)
        after = spaces.horizon - situation.step - 1 if spaces.horizon else left
        known = plans, self.beliefs, self.tally, active, left / spaces.states
        return planner.action_values(*known, situation.observation.astype(int), after)

    def observe(self, transition: Transition) -> None:
        self.time = self.time + 1
        seen = transition.situation
        if seen.active.any():
            super().observe(replace(transition, reward=self.normalise(transition.reward)))
            # A count that has grown makes the plan stale.
            pair = self.rows, seen.observation, transition.action
            grown = self.tally.counts[pair] > COUNT_GROWTH * self.planned_counts[pair]
            self.stale |= seen.active & grown
            # So does a terminal state that the plan did not know of.
            is_new = self.planned_counts[self.rows, transition.next_observation, 0] == 0
            self.stale |= transition.terminated & is_new

    def normalise(self, rewards: Float[np.ndarray, " task"]) -> Float[np.ndarray, " task"]:
        return (rewards - self.origin) / self.unit

    def recall(self, history: History, terminated: Bool[np.ndarray, " step"]) -> None:
        """Start from one task's log."""
        spaces = self.problem.spaces
        history = history._replace(reward=self.normalise(history.reward))
        self.tally = history.tally_with_ends(terminated, spaces)
        self.time = run_length(terminated, spaces)
        self.read_at[:] = 0

    def _replan(self, active: Int[np.ndarray, " active"], left: int) -> None:
        time = self.time
        is_old = self.read_at[active] <= self.time
        due = is_old | (self.stale[active] & (self.busy_until[active] <= time))
        if not due.any():
            return
        rows = active[due]
        is_old = is_old[due]
        self._read(reading := rows[is_old | (self.spare[rows] >= 1)])
        self.spare[rows[~is_old]] -= 1
        # The bonuses shrink as the end nears.
        self.read_at[reading] = min(self.growth * time, time + max(left, self.steps / 4) / 2)
        visits = left / self.problem.spaces.states
        work = planner.plan(self.plans, self.beliefs, self.tally, rows, visits)
        self.busy_until[rows] = time + work / self.planning_work
        self.planned_counts[rows] = self.tally.counts[rows]
        self.stale[rows] = False

    @torch.inference_mode()
    def _read(self, rows: Int[np.ndarray, " due"]) -> None:
        model = self.model
        size = math.ceil(CHUNK / model.settings.microseconds(self.problem.spaces))
        for start in range(0, len(rows), size):
            chunk = rows[start : start + size]
            prior = self._predict(chunk, Tally(*(totals[chunk] for totals in self.tally)))
            for kept, new in zip(self.beliefs, prior, strict=True):
                kept[chunk] = new.cpu().numpy()

    def _predict(self, rows: Int[np.ndarray, " due"], tally: Tally) -> Prediction:
        seen = evidence(tally, self.model.device)
        return self._doubting(self.model(seen), seen)

    def _doubting(self, prior: Prediction, seen: Evidence) -> Prediction:
        """A run longer than training's has time to check what the family takes for granted.

        At ten times the length, any pair may be like the others that the task has shown, or
        like any pair of the family.
        """
        if (excess := self.steps / self.model.config.trained_steps) <= 1:
            return prior
        doubt = min(math.log10(excess), 1) ** 2
        (_, spread, usual_noise) = self.model.units

        def overall(values: Tensor, weights: Tensor) -> Tensor:
            sums, total = ((x * weights).sum((1, 2), keepdim=True) for x in (values, 1))
            return sums / total.clamp(min=1)

        tried = seen.counts.clamp(max=1)
        typical = overall(seen.means, tried)
        distance = (typical - prior.reward) ** 2 * tried.amax((1, 2), keepdim=True)
        variance = distance + overall((seen.means - typical) ** 2, tried).maximum(spread**2)
        variance = (doubt * variance).maximum(prior.noise / prior.reward_weight)
        noise = overall(seen.deviations**2, seen.counts).maximum(usual_noise)
        noise = (doubt * noise).maximum(prior.noise)
        move_weight = prior.move_weight.clamp(max=DOUBTED_WEIGHT / doubt)
        return Prediction(prior.reward, noise / variance, move_weight, noise, prior.moves)


def _greedy(q: Float[np.ndarray, "*any action"]) -> Float[np.ndarray, "*any action"]:
    best = q >= q.max(axis=-1, keepdims=True) - TIE
    return best / best.sum(axis=-1, keepdims=True)
