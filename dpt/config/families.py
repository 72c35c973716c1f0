"""From a family's name and options to the family, whether built in or the user's own."""

from typing import Any

from baselines.errors import InputError
from data_gen.gym.family import PREFIX, GymFamily
from data_gen.own_code import is_import_path, typed
from data_gen.tasks.base import Family
from data_gen.tasks.own import OwnFamily
from data_gen.tasks.registry import FAMILIES
from dpt.config.agents import FACTS, options_of
from dpt.config.checking import as_section, construct, field_names, suggest


def family_name(text: Any) -> str:
    """Built-in names ignore letter case; import paths and Gymnasium's IDs stay as typed."""
    name = str(text)
    if name.lower().startswith(PREFIX):
        return PREFIX + name[len(PREFIX) :].strip()
    return name if is_import_path(name) else name.lower()


def family_class(name: str) -> type[Family]:
    if is_import_path(name):
        return GymFamily if name.startswith(PREFIX) else OwnFamily
    if name not in FAMILIES:
        raise InputError(
            f"unknown family {name}; {suggest(name, FAMILIES)} "
            "(your own is my_file:my_function, and Gymnasium's are gym:ID)"
        )
    return FAMILIES[name]


def make_family(name: str, settings: dict[str, Any]) -> Family:
    cls = family_class(name)
    options = {key: value for key, value in settings.items() if key not in ("family", FACTS)}
    if is_import_path(name):
        for key in options.keys() - field_names(cls):
            raise InputError(
                f"unknown setting task.{key}; {suggest(key, field_names(cls)[1:], 'task.')} "
                f"(what {name} itself takes goes in task.arguments.{key})"
            )
        arguments = typed(as_section(options.get("arguments"), "task.arguments"))
        options |= {"family": name, "arguments": arguments}
    return construct(cls, options, "task")


def task_settings(name: str, task: Family) -> dict[str, Any]:
    settings = {"family": name, **options_of(task)}
    if task.external and "horizon" in settings:
        # Their None stands for a default, and not for a task without resets.
        settings["horizon"] = task.problem().spaces.horizon
    return settings | ({FACTS: task.facts()} if task.external else {})
