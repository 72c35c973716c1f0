"""The methods that predict the task, and plan in their prediction."""

from abc import abstractmethod
from dataclasses import asdict
from typing import Any

from baselines.protocol import Problem
from data_gen.own.markov import hidden_dependence
from dpt.config.changes import Case
from dpt.config.limits import require_at_most
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.methods.protocol import Method, Plan
from dpt.planning.settings import (
    CUSTOM,
    NEEDS_MARKOV,
    ExplorerNetwork,
    ExplorerSettings,
    Schedule,
)

SECTION = "explorer"
# Limits for training, since it predicts a whole table of transitions at every reading.
MOST_ACTIONS = 500
MOST_TABLE_ENTRIES = 2_000_000
# It plays a few whole runs, however short its time is.
MOST_STEPS_PER_MINUTE = 100_000


class PlanningMethod(Method):
    network: ExplorerNetwork

    section = SECTION
    section_type = ExplorerSettings
    schedule_section = SECTION
    effort = f"{SECTION}.minutes"

    @classmethod
    def setting_names(cls) -> set[str]:
        return {"width", "heads", "layers", *CUSTOM}

    @classmethod
    def read(cls, given: Settings, usual: Settings, section: Any) -> Method:
        """A built-in recipe's sizes are those of another network, so they are not used."""
        settings = asdict(section) | given
        return cls.restore({key: value for key, value in settings.items() if value is not None})

    def settings(self) -> Settings:
        return {"kind": self.kind} | self.network.stored()

    def misfit(self, recipe: Recipe) -> str | None:
        if cause := super().misfit(recipe):
            return cause
        # First, since the check below would take long on such a task.
        _check_size(recipe.eval_problem, recipe.sections[SECTION].minutes)
        if recipe.task.external and (found := hidden_dependence(recipe.task)):
            return f"{NEEDS_MARKOV}, and here {found}; show that in the state, or train a DPT"
        return None

    def plan(self, recipe: Recipe) -> Plan:
        schedule = recipe.overriding(self.schedule(recipe, recipe.sections[SECTION].minutes))
        settings = recipe.settings("model") | {SECTION: asdict(schedule)}
        return Plan(
            schedule, settings, (Case(recipe.family, recipe.task, recipe.eval_problem),)
        )

    @abstractmethod
    def schedule(self, recipe: Recipe, minutes: float) -> Schedule:
        """Return the training that fills so many minutes of one core."""


def _check_size(problem: Problem, minutes: float) -> None:
    states = problem.spaces.states
    actions = problem.spaces.actions
    require_at_most("for an explorer, the number of actions", actions, MOST_ACTIONS)
    require_at_most(
        "for an explorer, states² × actions", states**2 * actions, MOST_TABLE_ENTRIES
    )
    most_steps = int(MOST_STEPS_PER_MINUTE * max(minutes, 1))
    require_at_most(
        f"with explorer.minutes={minutes:g}, a run's steps", problem.steps, most_steps
    )
