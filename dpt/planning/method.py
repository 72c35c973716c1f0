"""The networks that predict the task for a planner: their options, fit and costs."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import PositiveInt

from baselines.options import options
from baselines.protocol import Problem, Spaces
from data_gen.tasks.base import Family
from dpt.config.checking import construct
from dpt.networks.settings import Network, choose_network, require_whole_heads

EXPLORER, GENERALIST = "explorer", "generalist"
NEEDS_MARKOV = "it needs outcomes that depend only on the state and the action"
# The generalist's.
MOST_STATES, MOST_ACTIONS = 1000, 100
# A reading holds some dozens of tables, each with a row of next states for every pair.
MOST_PAIRS = 10_000
# Beyond so many multiplications, it does without the costlier of its analogies.
MOST_ANALOGY_WORK = 3e8


@options
class ExplorerNetwork(Network):
    context: ClassVar[Literal["tally"]] = "tally"
    plans: ClassVar[bool] = True
    # What it may spend in one task: microseconds of reading in a run, and multiplications of
    # planning for each step.
    allowance: ClassVar[int] = 400_000
    planning_work: ClassVar[int] = 200_000

    kind: str = EXPLORER
    width: PositiveInt
    heads: PositiveInt = 2
    layers: PositiveInt
    # Its planner is told the run's length.
    budget: bool = True

    def __post_init__(self) -> None:
        require_whole_heads(self.width, self.heads)

    def __str__(self) -> str:
        return f"{self.layers}-layer transformer that predicts the task for a planner"

    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        problem = task.problem()
        if spaces.observation_kind != "index" or spaces.actors:
            return "it needs numbered states and one actor"
        if spaces.action_features and not problem.hidden_features:
            return "it cannot count what the arms' features show"
        if not task.markov:
            return f"{NEEDS_MARKOV}, and here they also depend on the episode's past"
        return "its counts cannot show that the means change" if problem.drifts else None

    def acting_bytes(self, spaces: Spaces, steps: int) -> int:
        # The tally, the beliefs and the plan.
        return spaces.states * (
            12 * spaces.actions * (spaces.states + 6) + 16 * spaces.states + 1600
        )

    @property
    def relative_size(self) -> float:
        """The cost of reading a token, where that of the default network is one."""
        return self.layers / 2 * (self.width / 32) ** 1.5

    def microseconds(self, spaces: Spaces) -> float:
        """Estimate how long one core takes to read one tally."""
        token = 1.3 * self.relative_size + 0.015 * spaces.states
        return spaces.states * spaces.actions * token

    def most_readings(self, problem: Problem) -> float:
        return max(self.allowance / self.microseconds(problem.spaces), 8)


@options
class GeneralistNetwork(ExplorerNetwork):
    planning_work: ClassVar[int] = 400_000

    kind: str = GENERALIST

    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        return super().misfit(task, spaces) or self.too_large(spaces.states, spaces.actions)

    @staticmethod
    def too_large(states: int, actions: int) -> str | None:
        """Say which limit these sizes exceed, if any."""
        for name, size, limit in (
            ("states", states, MOST_STATES),
            ("actions", actions, MOST_ACTIONS),
            ("states × actions", states * actions, MOST_PAIRS),
        ):
            if size > limit:
                return f"{name} cannot be {size:,}: the generalist's limit is {limit:,}"
        return None

    def serves(self, made_for: Spaces, exchangeable: bool, spaces: Spaces) -> bool:
        return True

    def microseconds(self, spaces: Spaces) -> float:
        work = spaces.actions**2 * spaces.states**3
        return super().microseconds(spaces) + 5e-5 * work * (work <= MOST_ANALOGY_WORK)

    def most_readings(self, problem: Problem) -> float:
        """A long run may also spend 150 microseconds on each step."""
        return super().most_readings(problem) * max(150 * problem.steps / self.allowance, 1)


def stored_network(settings: Mapping[str, Any]) -> Network:
    """Records up to 0.4.0 hold the options of every network."""
    kinds = {EXPLORER: ExplorerNetwork, GENERALIST: GeneralistNetwork}
    if cls := kinds.get(settings.get("kind", "")):
        return construct(cls, dict(settings), "model")
    return choose_network({}, settings)
