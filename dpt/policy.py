"""A checkpoint in the user's own loop."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from baselines.errors import InputError
from baselines.protocol import Situation, Transition
from data_gen.seeding import stream
from dpt.config.loading import load_recipe
from dpt.model.agent import ModelAgent
from dpt.model.checkpoint import load_model
from dpt.model.folder import read_record
from dpt.model.scope import Scope, can_pay, pays


class Policy:
    """One learner on one task: `act`, then `observe`, and so on. A bandit needs no states.

    `actions` and `episodes` are those of its training, or of `recipe`, unless they are given.
    Only a fine-tuned model uses the number of episodes.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        *,
        actions: int | None = None,
        episodes: int | None = None,
        recipe: str | Path | None = None,
        seed: int | None = None,
    ) -> None:
        assumed = load_recipe(recipe) if recipe else None
        scope = Scope.of(read_record(Path(checkpoint)), assumed, episodes)
        self._scope = scope = scope if actions is None else scope.with_actions(actions)
        self._spaces, self._time = scope.problem.spaces, 0
        self._rng = np.random.default_rng() if seed is None else stream(seed, "policy")
        self._agent = ModelAgent(load_model(checkpoint), scope.problem, 1, self._rng)
        self._situation: Situation | None = None
        # The arms' names, by index, if its family has any.
        self.action_names = scope.facts.get("action_names")

    def probabilities(self, state: int | None = None) -> Float[np.ndarray, " action"]:
        return self._agent.action_probabilities(self._at(state))[0].copy()

    def act(self, state: int | None = None) -> int:
        return int(self._agent.act(self._at(state))[0])

    def observe(
        self,
        action: int,
        reward: float,
        state: int | None = None,
        next_state: int | None = None,
        terminated: bool = False,
    ) -> None:
        """Learn from a step, whoever chose it. Episodes end at the horizon by themselves."""
        scope, spaces = self._scope, self._spaces
        action, arrival = _index(action, spaces.actions, "action"), self._state(next_state)
        if not can_pay(scope.facts, np.array(reward, float)):
            raise InputError(
                f"the reward cannot be {reward}: {pays(scope.family, scope.facts)}"
            )
        if terminated and not scope.facts.get("ends_early"):
            raise InputError(f"no episode of {scope.family} terminates")
        if self._time >= scope.context_limit and not scope.record.settings.window:
            raise InputError(f"this checkpoint reads at most {scope.context_limit:,} steps")
        self._step(self._at(state), action, reward, arrival)
        # As in training, idle steps fill the rest of the episode.
        while terminated and self._time % spaces.period:
            self._step(self._at(arrival), int(self._rng.integers(spaces.actions)), 0, arrival)

    def _step(self, situation: Situation, action: int, reward: float, arrival: int) -> None:
        outcome = np.array([action]), np.array([reward], float), np.array([arrival])
        self._agent.observe(Transition(situation, *outcome, *np.zeros((2, 1), bool)))
        self._time, self._situation = self._time + 1, None

    def _at(self, state: int | None) -> Situation:
        """The agent recognises a situation that it has answered by its identity."""
        seen = self._state(state)
        if self._situation is None or self._situation.observation[0] != seen:
            step = self._time % self._spaces.period
            self._situation = Situation(np.array([seen]), step, np.ones(1, bool))
        return self._situation

    def _state(self, state: int | None) -> int:
        if state is None and self._spaces.states > 1:
            raise InputError("in an MDP, act needs the state, and observe also the next_state")
        return _index(state or 0, self._spaces.states, "state")


def _index(value: int, count: int, name: str) -> int:
    if value not in range(count):
        raise InputError(
            f"the {name} cannot be {value!r}: it is a number from 0 to {count - 1}"
        )
    return int(value)
