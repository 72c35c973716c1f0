"""A recipe: everything that determines a run."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from baselines.errors import InputError
from baselines.options import options
from baselines.protocol import Problem
from baselines.registry import AGENTS
from data_gen.tasks.base import Family
from data_gen.tasks.registry import FAMILIES
from dpt.config.agents import AgentChoice, options_of
from dpt.config.checking import as_section, construct, field_names, suggest
from dpt.config.reading import Settings, merge, nest, parse_yaml
from dpt.config.settings import DataSettings, EvalSettings, ModelSettings, TrainSettings

SECTIONS: dict[str, type] = {
    "data": DataSettings,
    "model": ModelSettings,
    "train": TrainSettings,
    "eval": EvalSettings,
}


@options
class _TopLevel:
    seed: NonNegativeInt = 0
    workers: PositiveInt | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"


@dataclass(frozen=True)
class Recipe:
    """Validated settings. Make one with `load_recipe`."""

    seed: int
    workers: int | None
    device: str
    family: str
    task: Family
    agents: Mapping[str, AgentChoice]
    data: DataSettings
    model: ModelSettings
    train: TrainSettings
    eval: EvalSettings

    @property
    def eval_problem(self) -> Problem:
        return self.task.problem(self.eval.episodes or self.eval.steps)

    @property
    def data_problem(self) -> Problem:
        return self.task.problem(self.data.episodes)

    @property
    def eval_seed(self) -> int:
        return self.seed if self.eval.seed is None else self.eval.seed

    def settings(self, *sections: str) -> Settings:
        """Return the seed, the task, these sections and the agents that they name.

        That is all that decides their results, and `load_recipe` reads it back.
        """
        labels = [
            *(self.data.collectors if "data" in sections else ()),
            *(self.eval.agents if "eval" in sections else ()),
        ]
        return {
            "seed": self.seed,
            "task": {"family": self.family, **options_of(self.task)},
            **{section: asdict(getattr(self, section)) for section in sections},
            "agents": {label: self.agents[label].settings() for label in labels},
        }


def load_recipe(source: str | Path, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Read a built-in recipe or a YAML file, and apply dotted overrides.

    Overrides beat the file, which beats its family's built-in recipe.
    """
    if str(source).lower() in FAMILIES:
        settings: Settings = {"task": {"family": str(source)}}
    elif Path(source).is_file():
        settings = _read(Path(source).read_bytes(), str(source))
    else:
        hint = suggest(str(source), FAMILIES)
        raise InputError(f"{source} is neither a file nor a built-in recipe; {hint}")
    settings = merge(settings, nest(overrides or {}))
    _check_top_level_keys(settings)

    family = str(as_section(settings.get("task"), "task").get("family", "")).lower()
    if family not in FAMILIES:
        cause = f"unknown family {family}" if family else f"{source} sets no task.family"
        raise InputError(f"{cause}; {suggest(family, FAMILIES)}")
    built_in = files("dpt") / "recipes" / f"{family}.yaml"
    return _build(family, merge(_read(built_in.read_bytes(), family), settings))


def _read(content: bytes, origin: str) -> Settings:
    settings = parse_yaml(content, origin)
    if not isinstance(settings, dict):
        raise InputError(f"{origin} must hold settings, such as `task: {{family: river}}`")
    return nest(settings)


def _check_top_level_keys(settings: Settings) -> None:
    known = [*field_names(_TopLevel), "task", "agents", *SECTIONS]
    for key in settings.keys() - known:
        # The key may be right, and only its section missing.
        classes = [*SECTIONS.items(), *(("task", cls) for cls in FAMILIES.values())]
        homes = {f"{name}.{key}" for name, cls in classes if key in field_names(cls)}
        hint = f"did you mean {' or '.join(sorted(homes))}?" if homes else None
        raise InputError(f"unknown setting {key}; {hint or suggest(key, known)}")


def _build(family: str, settings: Settings) -> Recipe:
    task_settings = {k: v for k, v in settings["task"].items() if k != "family"}
    task = construct(FAMILIES[family], task_settings, "task")
    data = as_section(settings["data"], "data")
    if isinstance(data["collectors"], str | list):
        data["collectors"] = dict.fromkeys(_names(data["collectors"]), 1.0)
    if isinstance(data["collectors"], dict):
        data["collectors"] = {_label(k): v for k, v in data["collectors"].items()}
    evaluation = as_section(settings["eval"], "eval")
    evaluation["agents"] = _names(evaluation["agents"])
    if isinstance(evaluation.get("epsilons"), str | float | int):
        evaluation["epsilons"] = [evaluation["epsilons"]]
    given = {**settings, "data": data, "eval": evaluation}
    sections: Settings = {
        name: construct(cls, given.get(name), name) for name, cls in SECTIONS.items()
    }

    sections["eval"] = _with_length(sections["eval"], task, family)
    epsilons = [round(share * task.problem().max_reward, 6) for share in (0.01, 0.1, 0.3)]
    epsilons = sorted(set(sections["eval"].epsilons or epsilons))
    sections["eval"] = replace(sections["eval"], epsilons=tuple(epsilons))
    length = sections["eval"].episodes or sections["eval"].steps
    sections["data"] = replace(sections["data"], episodes=sections["data"].episodes or length)

    defined = as_section(settings.get("agents"), "agents")
    used = [*sections["data"].collectors, *sections["eval"].agents]
    choices = {**dict.fromkeys(used), **{_label(k): v for k, v in defined.items()}}
    agents = {label: AgentChoice.parse(label, value) for label, value in choices.items()}
    for labels, episodes in (
        (sections["data"].collectors, sections["data"].episodes),
        (sections["eval"].agents, length),
    ):
        for label in labels:
            agents[label].check_fit(task.problem(episodes), family)

    top = {key: settings[key] for key in field_names(_TopLevel) if key in settings}
    return Recipe(
        **asdict(construct(_TopLevel, top, "")),
        family=family,
        task=task,
        agents=agents,
        **sections,
    )


def _with_length(settings: EvalSettings, task: Family, family: str) -> EvalSettings:
    """Fill in the family's usual length, in the unit that the task has."""
    usual = task.problem()
    if usual.spaces.horizon is None:
        if settings.episodes:
            raise InputError(f"this {family} never resets: set eval.steps, not eval.episodes")
        return replace(settings, steps=settings.steps or usual.steps)
    if settings.steps:
        raise InputError(f"this {family} has episodes: set eval.episodes, not eval.steps")
    return replace(settings, episodes=settings.episodes or usual.steps // usual.spaces.period)


def _names(value: Any) -> list[str]:
    """Read a list of agents, with or without its brackets."""
    names = value.split(",") if isinstance(value, str) else value or []
    if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
        raise InputError(
            f"expected a list of agents' names, not {value}; "
            "an agent's options go under agents.NAME"
        )
    return list(dict.fromkeys(_label(name.strip()) for name in names))


def _label(name: str) -> str:
    """Built-in names ignore letter case; the user's own labels stay as typed."""
    return name.lower() if name.lower() in AGENTS else name
