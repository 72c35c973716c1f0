"""A checkpoint in the user's own loop."""

from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from baselines.errors import InputError
from baselines.protocol import Situation, Transition
from data_gen.seeding import stream
from dpt.config.loading import load_recipe
from dpt.model.finding import decides_in_batches, find_record
from dpt.policy.actions import number_below
from dpt.policy.adviser import Adviser, Verdict
from dpt.policy.assumed_task import AssumedTask, Outline, can_pay, pays
from dpt.policy.batch_policy import BatchPolicy
from dpt.policy.experience import FLAGS, Experience, idle_step, pull
from dpt.runtime.threads import on_one_blas_thread


class Policy:
    """One learner on one task: `act`, then `observe`, and so on. A bandit needs no states.

    `actions` is a count, or the names of those on offer. It and `episodes` are as in training,
    or in `recipe`, unless they are given. A pretrained DPT ignores the number of episodes.

    Outside the model's training, the family's posterior answers, or else the generalist. Only
    impossible input raises `InputError`, and it leaves the policy as it was.

    Where a bandit has vectors, `state` is the context, and `features` has a row for each arm.

    The generalist needs `actions` and, in an MDP, `states`. Without a `horizon` the task never
    resets, and `episodes` counts steps. `rewards` are the least and the most, if known.

    With `totals`, `traffic` or a checkpoint for batches, the result is a `BatchPolicy`.
    """

    def __new__(cls, checkpoint: str | Path | None = None, **options: Any) -> Any:
        is_batched = options.keys() & {"totals", "traffic", "batch", "batches", "aim"}
        # Copying and unpickling come here too, with no arguments.
        if is_batched or (options if checkpoint is None else decides_in_batches(checkpoint)):
            return BatchPolicy(checkpoint, **options)
        return super().__new__(cls)

    def __init__(
        self,
        checkpoint: str | Path,
        *,
        actions: int | Sequence[str] | None = None,
        episodes: int | None = None,
        recipe: str | Path | None = None,
        seed: int | None = None,
        trust: Sequence[str] = (),
        states: int | None = None,
        horizon: int | None = None,
        rewards: tuple[float, float] | None = None,
    ) -> None:
        named = load_recipe(recipe) if recipe is not None else None
        assumed = AssumedTask.of(
            find_record(checkpoint, "checkpoint"),
            named,
            episodes,
            trust,
            Outline(states, horizon, rewards),
        )
        if assumed.is_outlined and actions is None:
            raise InputError("the generalist needs the number of actions, as in actions=4")
        if actions is not None:
            assumed = assumed.offering(actions)
        self._assumed = assumed
        self._spaces = assumed.problem.spaces
        self._experience = Experience(assumed)
        self._rng = np.random.default_rng() if seed is None else stream(seed, "policy")
        self._adviser = Adviser(assumed, self._experience, self._rng)
        if not self._adviser.range.objection:
            # Load it now, since its folder may not outlast the loop.
            _ = self._adviser.model
        self._situation: Situation | None = None
        # The arms' names, by index, if they have any.
        is_named = "action_names" in assumed.facts or isinstance(actions, Sized)
        self.action_names = assumed.offered_names if is_named else None

    @property
    def source(self) -> str:
        """Who answers now: the model's kind, `thompson`, `psrl`, `generalist` or a baseline."""
        return self._verdict().source.name

    @property
    def reason(self) -> str | None:
        """Why the model does not answer now, in the state last asked about."""
        return self._verdict().reason

    @on_one_blas_thread
    def probabilities(
        self, state: ArrayLike | None = None, features: ArrayLike | None = None
    ) -> Float[np.ndarray, " action"]:
        situation = self._at(state, features)
        return self._adviser.verdict(situation).source.probabilities(situation)

    @on_one_blas_thread
    def act(self, state: ArrayLike | None = None, features: ArrayLike | None = None) -> int:
        situation = self._at(state, features)
        return self._adviser.verdict(situation).source.act(situation)

    @on_one_blas_thread
    def observe(
        self,
        action: int,
        reward: float,
        state: ArrayLike | None = None,
        next_state: int | None = None,
        terminated: bool = False,
        features: ArrayLike | None = None,
    ) -> None:
        """Learn from a step, whoever chose it. Episodes end at the horizon by themselves."""
        assumed = self._assumed
        action = assumed.offered[number_below(len(assumed.offered), action, "action")]
        reward = self._reward(reward)
        if assumed.vectors.shown:
            self._learn(pull(self._at(state, features), action, reward))
            return
        arrival = self._state(state if assumed.facts.get("contextual") else next_state)
        if terminated and not assumed.facts.get("ends_early"):
            if assumed.is_outlined:
                raise InputError(
                    f"no episode of {assumed.family} terminates; the generalist needs states "
                    "and a horizon for that"
                )
            raise InputError(f"no episode of {assumed.family} terminates")
        if terminated and assumed.facts.get("end_state"):
            arrival = assumed.logged_states

        situation = self._at(state, features)
        horizon = self._spaces.horizon
        outcome = np.array([action]), np.array([reward]), np.array([arrival])
        ends = FLAGS[bool(terminated)], FLAGS[situation.step + 1 == horizon]
        self._learn(Transition(situation, *outcome, *ends))
        # As in training, idle steps with random actions fill the rest of the episode.
        while terminated and self._step():
            action = int(self._rng.integers(self._spaces.actions))
            self._learn(idle_step(arrival, action, self._step(), horizon))

    def _learn(self, transition: Transition) -> None:
        self._adviser.observe(transition)
        self._situation = None

    def _verdict(self) -> Verdict:
        if self._situation is None and not self._assumed.vectors.shown:
            self._at(0)
        return self._adviser.verdict(self._situation)

    def _step(self) -> int:
        """Return the steps taken in this episode."""
        return self._experience.steps % self._spaces.period

    def _reward(self, given: Any) -> float:
        assumed = self._assumed
        try:
            reward = np.array(given, float).item()
        except (TypeError, ValueError):
            raise InputError(f"the reward must be one number, not {given!r}") from None
        if not can_pay(assumed.facts, reward):
            raise InputError(
                f"the reward cannot be {given}: {pays(assumed.family, assumed.facts)}"
            )
        return reward

    def _at(self, state: ArrayLike | None, features: ArrayLike | None = None) -> Situation:
        """The agent recognises a situation that it has answered by its identity."""
        self._assumed.check_features(features)
        old = self._situation
        if self._assumed.vectors.shown:
            new = self._assumed.pull(state, features)
            parts = ("observation", "action_features")
            if old and all(np.array_equal(getattr(old, p), getattr(new, p)) for p in parts):
                return old
        else:
            number = self._state(state)
            if old and old.observation.item() == number:
                return old
            new = Situation(np.array([number]), self._step(), FLAGS[True])
        self._situation = new
        return new

    def _state(self, state: ArrayLike | None) -> int:
        if state is None and self._spaces.states > 1:
            raise InputError("in an MDP, act needs the state, and observe also the next_state")
        return number_below(self._assumed.logged_states, 0 if state is None else state, "state")
