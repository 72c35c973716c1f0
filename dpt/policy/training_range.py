"""The tasks and lengths that a checkpoint was trained on, as its record tells them."""

import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from baselines.protocol import Problem
from dpt.config.agents import FACTS
from dpt.config.checking import field_names
from dpt.config.families import family_class, family_name
from dpt.config.reading import Settings, dotted
from dpt.model.folder import CheckpointRecord
from dpt.networks.scales import extended
from dpt.policy.assumed_task import AssumedTask
from dpt.policy.experience import Experience

# For each setting, the values that it took. Any number between them counts as trained on.
Values = dict[str, list[float | str]]
CONTENT = f"{FACTS}.fingerprint"


class TrainingRange(NamedTuple):
    # Why this task is unlike its training, whatever the history.
    objection: str | None
    # The longest run on such tasks, in episodes.
    longest: int = 0


def training_range(assumed: AssumedTask) -> TrainingRange:
    record = assumed.record
    asked = _settings(assumed.task)
    spaces = assumed.problem.spaces
    if len(assumed.offered) < spaces.actions:
        return TrainingRange(f"the model was trained with all {spaces.actions} arms on offer")
    if record.method.is_general:
        return TrainingRange(None, sys.maxsize)
    trained = list(_trained(record))
    # A planner suits a run of any length.
    plans = record.settings.plans
    if record.settings.budget and not plans:
        asked["episodes"] = assumed.problem.steps // spaces.period
    alike = [values for family, values in trained if family == assumed.family]
    if not alike:
        families = ", ".join(dict.fromkeys(family for family, _ in trained))
        return TrainingRange(f"the model was trained on {families}, not on {assumed.family}")
    differences = [list(_differences(assumed.family, asked, values)) for values in alike]
    if all(differences):
        return TrainingRange(min(differences, key=len)[0])
    if plans:
        return TrainingRange(None, sys.maxsize)
    fitting = (v for v, found in zip(alike, differences, strict=True) if not found)
    return TrainingRange(None, max(int(n) for values in fitting for n in values["episodes"]))


def outgrown(
    assumed: AssumedTask, trained: TrainingRange, experience: Experience
) -> str | None:
    """Say how the task or the history's length is outside the model's training, if it is."""
    if trained.objection:
        return trained.objection
    settings = assumed.record.settings
    problem = assumed.problem
    period = problem.spaces.period
    if settings.budget and not settings.plans and experience.steps >= problem.steps:
        return (
            f"the model's planned run of {problem.steps // period:,} {_unit(assumed)} is over"
        )
    # A model that drops repeats cannot tell how many there were.
    steps_read = len(experience.tried_pairs) if settings.distinct else experience.steps
    if steps_read // period > trained.longest:
        runs = f"{trained.longest:,} {_unit(assumed)}"
        return f"the history is longer than the model's training runs of {runs}"
    return None


def episodes_planned(problem: Problem, steps_taken: int) -> int:
    """Return how many more an agent plans for, if it is told the run's length."""
    return math.ceil(
        (extended(problem.steps, steps_taken) - steps_taken) / problem.spaces.period
    )


def _unit(assumed: AssumedTask) -> str:
    if assumed.has_pulls:
        return "pulls"
    return "episodes" if assumed.problem.spaces.period > 1 else "steps"


def _trained(record: CheckpointRecord) -> Iterator[tuple[str, Values]]:
    """Yield each entry of its latest training's mix, without building a user's family."""
    task = record.recipe["task"]
    for change in map(dotted, record.recipe.get("finetune", {}).get("mix") or [{}]):
        grid = {key: v if isinstance(v, list) else [v] for key, v in change.items()}
        lengths = grid.pop("eval.episodes", None) or grid.pop("eval.steps", None)
        # Outside code gives other tasks with other arguments, whose fingerprint is not kept.
        known = [] if grid else [FACTS]
        for family in map(family_name, grid.pop("task.family", [task["family"]])):
            is_same = family == task["family"]
            fields = task.keys() - {FACTS} if is_same else field_names(family_class(family))
            shared = task.keys() & {*fields, *known}
            values = {key: [v] for key, v in _settings({k: task[k] for k in shared}).items()}
            values |= {key.removeprefix("task."): each for key, each in grid.items()}
            values["episodes"] = lengths or [record.trained_episodes]
            yield family, {key: list(map(_plain, each)) for key, each in values.items()}


def _settings(task: Settings) -> Settings:
    """A file is known by its content, wherever it lies."""
    return {
        key: value
        for key, value in dotted(task).items()
        if key == CONTENT or key.partition(".")[0] not in ("family", "file", FACTS)
    }


def _differences(family: str, asked: Settings, trained: Values) -> Iterator[str]:
    for key in sorted(asked.keys() | trained.keys() - {"episodes"}, key=CONTENT.__eq__):
        # A setting that is newer than the checkpoint had its default.
        values = trained.get(key, [_plain(getattr(family_class(family), key, None))])
        value = _plain(asked.get(key))
        numbers = [v for v in values if isinstance(v, float)]
        between = numbers and isinstance(value, float) and min(numbers) <= value <= max(numbers)
        if between or value in values:
            continue
        if key != CONTENT:
            ends = (min(numbers), max(numbers)) if numbers else values
            seen = (" to " if numbers else ", ").join(dict.fromkeys(map(_shown, ends)))
            yield f"the model was trained with {key} = {seen}, not {_shown(value)}"
        elif key in trained:
            yield f"the model was trained on other tasks than {family} now gives"


def _plain(value: Any) -> float | str:
    """A mix keeps its values as they were typed."""
    try:
        return float(str(value))
    except ValueError:
        return str(value).casefold()


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:,.12g}"
