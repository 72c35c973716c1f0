"""What an agent believes at some point of a recorded run, beside the truth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float

from baselines.errors import InputError
from baselines.protocol import Agent, AgentFactory, Situation, Spaces
from data_gen.seeding import stream
from dpt.evaluation.recording import Recording, require_within

ByPair = Float[np.ndarray, "state action"]
Moves = Float[np.ndarray, "state action next_state"]
# The names of the columns that come from the run and the task, and not from the agent.
RESERVED = ("state", "action", "visits", "true_reward", "move_error")


@runtime_checkable
class ReportsBeliefs(Agent, Protocol):
    def report_beliefs(self, situation: Situation) -> Mapping[str, np.ndarray]:
        """Return named arrays of the shape (task, state, action), in the task's reward units.

        `reward` is compared with the true mean rewards. `moves` has a last axis for the next
        state, and is compared with the true transitions. If observations cannot be counted,
        the one state is that of `situation`. The agent is not used again.
        """


@dataclass(frozen=True)
class BeliefTables:
    # The number of steps that the agent has taken, and what it sees next.
    after: int
    situation: Situation
    # By column: the visits, what the agent reports, and the truth.
    pairs: dict[str, ByPair]
    moves: Moves | None
    true_moves: Moves | None


def require_beliefs(agent: Agent, name: str) -> ReportsBeliefs:
    if not isinstance(agent, ReportsBeliefs):
        raise InputError(
            f"{name} does not report its beliefs, though its run can be recorded; a model such "
            "as the generalist does, and so does your own agent if it has report_beliefs"
        )
    return agent


def beliefs_after(
    recording: Recording, build: AgentFactory, name: str, after: int
) -> BeliefTables:
    """Lead a new agent through the first steps of the run, and ask it.

    The agent that made the run is never asked, so asking cannot change the run.
    """
    problem = recording.problem
    ticks = recording.ticks
    agent = require_beliefs(build(problem, 1, stream(0, "beliefs")), name)
    steps = int(ticks.active.sum())
    require_within("after", after, steps, f"the run took {steps:,} steps")
    # The tick of the next step, which comes after any idle ones.
    now = int(np.append(np.flatnonzero(ticks.active), len(ticks))[after])
    for time in range(now):
        transition = ticks.transition(time)
        # An agent may plan as it acts. Its choice gives way to the recorded one.
        agent.act(transition.situation)
        agent.observe(transition)

    situation = _situation_at(recording, now)
    reported = _checked(agent.report_beliefs(situation), problem.spaces)
    moves = reported.pop("moves", None)
    pairs = _visits(recording, after)
    true_moves = None
    if "reward" in reported:
        pairs["reward"] = reported.pop("reward")
    if (truth := recording.truth) is not None:
        pairs["true_reward"] = truth.rewards[0]
        if ticks.drifting_rewards is not None and now > 0:
            pairs["true_reward"] = ticks.drifting_rewards[now - 1]
        true_moves = truth.transitions[0]
        if moves is not None and problem.spaces.states > 1:
            reported["move_error"] = total_variation(moves, true_moves)
    return BeliefTables(int(after), situation, pairs | reported, moves, true_moves)


def total_variation(moves: Moves, true_moves: Moves) -> ByPair:
    """½ Σₛ′ |P̂(s′ | s, a) − P(s′ | s, a)|, which is 0 for a perfect belief and at most 1."""
    return abs(moves - true_moves).sum(axis=-1) / 2


def _situation_at(recording: Recording, time: int) -> Situation:
    """After the run, it is where the agent stopped, or else where its last episode began."""
    ticks = recording.ticks
    if time < len(ticks):
        return ticks.situation(time)
    if recording.problem.spaces.horizon:
        return ticks.situation(time - recording.problem.episode_steps)
    return replace(ticks.situation(time - 1), observation=ticks.next_state[-1:], step=time)


def _visits(recording: Recording, after: int) -> dict[str, ByPair]:
    spaces = recording.problem.spaces
    if spaces.observation_kind != "index":
        return {}
    steps = recording.ticks.without_idle()
    visits = np.zeros((spaces.states, spaces.actions), int)
    np.add.at(visits, (steps.state[:after], steps.action[:after]), 1)
    return {"visits": visits}


def _checked(reported: object, spaces: Spaces) -> dict[str, np.ndarray]:
    """Return the arrays without their task axis. The agent may be the user's own."""
    if not isinstance(reported, Mapping) or not reported:
        raise InputError("report_beliefs must return a dict from names to arrays")
    states = spaces.states if spaces.observation_kind == "index" else 1
    arrays = {}
    for name, given in reported.items():
        if name in RESERVED:
            raise InputError(f"report_beliefs must not use the name {name}, which is taken")
        array = np.asarray(given)
        shape: tuple[int, ...] = (1, states, spaces.actions)
        if name == "moves":
            shape += (states,)
        if array.shape != shape or array.dtype.kind not in "biuf":
            raise InputError(
                f"report_beliefs must give {name} as numbers in shape {shape} for one task, "
                f"and gave {array.dtype} in shape {array.shape}"
            )
        arrays[str(name)] = array[0].astype(float)
    return arrays
