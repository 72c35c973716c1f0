"""The task that a checkpoint is asked to act in, when there is no simulator to ask."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from baselines.errors import InputError
from baselines.protocol import Problem
from data_gen.tasks.base import Facts
from dpt.config.agents import FACTS
from dpt.config.families import make_family
from dpt.config.fit import serves
from dpt.config.recipe import Recipe
from dpt.model.folder import CheckpointRecord


@dataclass(frozen=True)
class Scope:
    record: CheckpointRecord
    family: str
    problem: Problem
    facts: Facts

    @classmethod
    def of(cls, record: CheckpointRecord, recipe: Recipe | None, episodes: int | None) -> Self:
        """By default it is the task of its training. No user's code is imported for that."""
        record.require_dpt("read a history that it did not make")
        task, trained = record.recipe["task"], record.trained_episodes
        if episodes is not None and episodes < 1:
            raise InputError(f"episodes must be positive, not {episodes}")
        if recipe:
            family, problem, facts = recipe.family, recipe.eval_problem, recipe.task.facts()
            record.check_fit(recipe.task, family)
        elif FACTS in task:
            family, facts, spaces = task["family"], task[FACTS], record.spaces
            rewards = facts["max_reward"], facts["binary_rewards"]
            problem = Problem(spaces, trained * spaces.period, None, *rewards)
        else:
            family, made = task["family"], make_family(task["family"], task)
            problem, facts = made.problem(trained), made.facts()

        spaces = problem.spaces
        is_numbered = spaces.observation_kind == "index" and not facts.get("own_states")
        if not is_numbered or record.config["reads_features"]:
            raise InputError(
                f"{family} shows more than a state's number, so its checkpoints can act only "
                "in `dpt eval`"
            )
        steps = episodes * spaces.period if episodes else problem.steps
        return cls(record, family, replace(problem, steps=steps), facts)

    def with_actions(self, count: int) -> Self:
        record, spaces = self.record, replace(self.problem.spaces, actions=count)
        fits = serves(record.settings, record.spaces, record.any_actions, spaces)
        if count < 2 or not fits:
            wanted = "at least 2" if count < 2 else self.problem.spaces.actions
            raise InputError(f"checkpoint {record.folder} needs {wanted} actions, not {count}")
        return replace(self, problem=replace(self.problem, spaces=spaces))

    @cached_property
    def context_limit(self) -> float:
        """The most steps that the model can read: a `transitions` model's longest context."""
        settings = self.record.settings
        if settings.encoding != "transitions" or settings.distinct:
            return math.inf
        return (settings.window or self.record.trained_episodes) * self.record.spaces.period


def can_pay(facts: Facts, rewards: Float[np.ndarray, "*step"]) -> Bool[np.ndarray, "*step"]:
    if facts["binary_rewards"]:
        return np.isin(rewards, (0, 1))
    low, high = facts["reward_range"] or (-math.inf, math.inf)
    return np.isfinite(rewards) & (low <= rewards) & (rewards <= high)


def pays(family: str, facts: Facts) -> str:
    low, high = facts["reward_range"] or (-math.inf, math.inf)
    allowed = "0 or 1" if facts["binary_rewards"] else f"between {low:.3g} and {high:.3g}"
    return f"{family} pays only {allowed}"
