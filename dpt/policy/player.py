"""Any agent as a source of advice, even one that has only `act` and `observe`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from jaxtyping import Float

from baselines.protocol import AgentFactory, Problem, Situation, Transition
from data_gen.history import History
from data_gen.seeding import stream
from dpt.policy.experience import Experience

Probabilities = Float[np.ndarray, " action"]
# The policy of an agent that does not state it is estimated from so many copies.
COPIES = 1000
FEWEST_COPIES = 20
# There are fewer where their tables of transitions would hold more numbers than this.
MOST_TABLE_ENTRIES = 20_000_000


class Source(Protocol):
    """What can give advice. It chooses among the actions on offer, by their places.

    The steps that it observes have the model's numbers for actions.
    """

    name: str

    def act(self, situation: Situation) -> int: ...

    def probabilities(self, situation: Situation) -> Probabilities: ...

    def observe(self, transition: Transition) -> None: ...


class Player:
    """An agent that has caught up with the experience so far.

    `actions` are the model's numbers for the agent's actions, and `offered` for the advice's.
    """

    def __init__(
        self,
        name: str,
        build: AgentFactory,
        problem: Problem,
        experience: Experience,
        rng: np.random.Generator,
        actions: Sequence[int],
        offered: Sequence[int],
    ) -> None:
        self.name = name
        self.build = build
        self.problem = problem
        self.experience = experience
        self.actions = list(actions)
        self.offered = list(offered)
        self._order = np.array([self.actions.index(action) for action in offered])
        self._one = _Learners(build(problem, 1, rng), 1, self.actions, experience)
        self._copies: _Learners | None = None
        self.states_policy = hasattr(self._one.agent, "action_probabilities")

    def act(self, situation: Situation) -> int:
        return self.offered.index(self.actions[self._one.act(situation)[0]])

    def probabilities(self, situation: Situation) -> Probabilities:
        if self.states_policy:
            return self._one.agent.action_probabilities(situation)[0, self._order]
        copies = self._copies = self._copies or self._make_copies()
        chosen = copies.chosen if copies.asked is situation else copies.act(situation)
        return np.bincount(chosen, minlength=len(self.actions))[self._order] / len(chosen)

    def observe(self, transition: Transition) -> None:
        self._one.observe(transition)
        if self._copies:
            self._copies.observe(transition)

    def _make_copies(self) -> "_Learners":
        """They have a generator of their own, so that asking changes no later action."""
        spaces = self.problem.spaces
        table = spaces.observation_shape[0] ** 2 * spaces.actions
        count = int(np.clip(MOST_TABLE_ENTRIES // table, FEWEST_COPIES, COPIES))
        agent = self.build(self.problem, count, stream(0, "advice"))
        return _Learners(agent, count, self.actions, self.experience)


class _Learners:
    """A batch of learners that all see the same steps."""

    def __init__(
        self, agent: Any, count: int, actions: list[int], experience: Experience
    ) -> None:
        self.agent = agent
        self.count = count
        self.actions = actions
        self.renumbers = actions != list(range(experience.spaces.actions))
        # An agent with `recall` learns from steps that it did not choose. Any other may rely
        # on `act` coming before each `observe`, as it does in a run.
        self.recalls = count == 1 and hasattr(agent, "recall")
        self.asked: Situation | None = None
        self.chosen = np.zeros(count, int)
        self._shown: Situation | None = None
        if experience.steps and self.recalls and not experience.vectors.shown:
            self._recall(*experience.log())
        else:
            for transition in experience.transitions():
                self.observe(transition)

    def act(self, situation: Situation) -> np.ndarray:
        self.asked = situation
        self._shown = situation if self.count == 1 else self._repeated(situation)
        self.chosen = np.asarray(self.agent.act(self._shown))
        return self.chosen

    def observe(self, transition: Transition) -> None:
        if self.renumbers:
            if (action := transition.action.item()) not in self.actions:
                return
            transition = replace(transition, action=np.array([self.actions.index(action)]))
        if not self.recalls and self.asked is not transition.situation:
            self.act(transition.situation)
        if self.count > 1:
            transition = replace(self._repeated(transition), situation=self._shown)
        self.agent.observe(transition)
        self.asked = None

    def _recall(self, history: History, terminated: np.ndarray) -> None:
        if self.renumbers:
            matches = history.action[0, :, None] == self.actions
            is_kept = matches.any(axis=1)
            history = history._replace(action=matches.argmax(axis=1)[None])
            history = History(*(column[:, is_kept] for column in history))
            terminated = terminated[is_kept]
        self.agent.recall(history, terminated)

    def _repeated(self, record: Any) -> Any:
        """Return one task's situation or transition, with a row for each learner."""
        values = {name: getattr(record, name) for name in record.__slots__}
        rows = {
            name: value.repeat(self.count, axis=0)
            for name, value in values.items()
            if isinstance(value, np.ndarray)
        }
        return replace(record, **rows)
