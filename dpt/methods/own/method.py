"""The user's plain dataclass as a `Method`. Reading its records imports none of their code."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import pydantic
from pydantic_core import PydanticSerializationError, to_jsonable_python

from baselines.errors import InputError
from baselines.protocol import AgentFactory, Problem, Spaces
from data_gen.io.own_code import blaming, require_methods, resolve, typed
from data_gen.tasks.base import Family
from dpt.config.checking import construct, field_names
from dpt.config.networks import Network
from dpt.config.reading import Settings
from dpt.config.recipe import Recipe
from dpt.methods.protocol import Method, Plan, Training

if TYPE_CHECKING:
    from dpt.training.trainer import Setup

# These annotations do not say how to read a recipe's text, so a number is taken for one.
UNTYPED = (Any, object, dict, list, tuple, dict[str, Any], list[Any])


@dataclasses.dataclass(frozen=True)
class OwnNetwork(Network):
    path: str
    # The class's fields, as JSON holds them.
    options: dict[str, Any]

    def __str__(self) -> str:
        return "network of your own"

    def misfit(self, task: Family, spaces: Spaces) -> str | None:
        """Only the user's code can tell, and `OwnMethod` asks it."""
        return None

    @property
    def own_code(self) -> tuple[str, ...]:
        return (self.path,)

    def instance(self) -> Any:
        """Import the user's class, and build it with these settings."""
        return _construct(self.path, self.options)


class OwnMethod(Method):
    """It was trained by a method that is not part of this library."""

    network: OwnNetwork

    model_classes = ("dpt.methods.own.model:OwnModel",)
    # How it explores is not known, so advice allows it the most.
    tries_unlikely_actions = True

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.network.path

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.network.path

    @property
    def needs_dataset(self) -> bool:  # type: ignore[override]
        return bool(getattr(self.network.instance(), "needs_dataset", False))

    @classmethod
    def setting_names(cls) -> set[str]:
        """It has none besides the fields of the user's class."""
        return set()

    @classmethod
    def read(cls, given: Settings, usual: Settings, section: Any) -> Self:
        path = given["kind"]
        fields = _fields(path)
        values = {
            field.name: typed(given[key]) if field.type in UNTYPED else given[key]
            for key, field in fields.items()
            if key in given
        }
        made = _construct(path, values)
        require_methods(made, path, "network", "setup", "agent")
        options = {field.name: getattr(made, field.name) for field in fields.values()}
        try:
            return cls(OwnNetwork(path, to_jsonable_python(options)))
        except PydanticSerializationError as error:
            raise InputError(
                f"the fields of {path} must be numbers, text or lists of those, so that a "
                f"checkpoint can store them: {error}"
            ) from None

    @classmethod
    def restore(cls, settings: Mapping[str, Any]) -> Self:
        options = {key: value for key, value in settings.items() if key != "kind"}
        return cls(OwnNetwork(settings["kind"], options))

    def settings(self) -> Settings:
        return {"kind": self.kind} | self.network.options

    def misfit(self, recipe: Recipe) -> str | None:
        return self._misfit(self._problem(recipe))

    def plan(self, recipe: Recipe) -> Plan:
        settings = recipe.settings("model", "train")
        if self.needs_dataset:
            return Plan(recipe.train, settings | recipe.settings("data"))
        # `Policy` reads how long the training runs were.
        length = recipe.eval.episodes or recipe.eval.steps
        return Plan(recipe.train, settings | {"data": {"episodes": length, "labels": None}})

    def setup(self, training: Training) -> "Setup":
        from dpt.methods.own.training import own_setup

        return own_setup(self.network, training, self._problem(training.recipe))

    def rehearse(self, training: Training) -> dict[str, str]:
        from dpt.methods.own.training import rehearse

        setup = self.setup(training)
        return rehearse(self.network, setup, self.agent(setup.model), training)

    def agent(self, model: Any, **options: Any) -> AgentFactory:
        with blaming(self.kind):
            build = self.network.instance().agent(model.network)
        return partial(self._build_agent, build, model.network)

    def _build_agent(self, build: Any, network: Any, problem: Problem, *more: Any) -> Any:
        from dpt.methods.own.agent import checked_agent

        if cause := self._misfit(problem):
            raise InputError(f"{self.kind} does not fit this task: {cause}")
        return checked_agent(self.kind, build, network, problem, *more)

    def _misfit(self, problem: Problem) -> str | None:
        method = self.network.instance()
        if not hasattr(method, "misfit"):
            return None
        with blaming(self.kind):
            cause = method.misfit(problem)
        return str(cause) if cause else None

    def _problem(self, recipe: Recipe) -> Problem:
        """The problem that it trains on."""
        return recipe.data_problem if self.needs_dataset else recipe.eval_problem


def _fields(path: str) -> dict[str, "dataclasses.Field[Any]"]:
    """Return the class's settings by their lower-case names, which a recipe's keys have."""
    cls = resolve(path)
    if not isinstance(cls, type):
        raise InputError(f"{path} must be a class, with the methods network, setup and agent")
    declared = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    settings = [field for field in declared if field.init and field.name != "needs_dataset"]
    fields = {field.name.lower(): field for field in settings}
    if len(fields) < len(settings):
        raise InputError(f"{path} has fields that differ only in case, which settings ignore")
    if "kind" in fields:
        raise InputError(f"{path} cannot have a field named kind")
    return fields


def _construct(path: str, values: Mapping[str, Any]) -> Any:
    """Convert each value to the type of its field."""
    cls: Any = resolve(path)
    with blaming(path):
        if field_names(cls) and not pydantic.dataclasses.is_pydantic_dataclass(cls):
            config = pydantic.ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
            is_frozen = cls.__dataclass_params__.frozen
            cls = pydantic.dataclasses.dataclass(cls, config=config, frozen=is_frozen)
        return construct(cls, dict(values), "model", is_own=True)
