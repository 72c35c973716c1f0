"""The user's class, by its import path, and the values of its fields."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import pydantic
from pydantic_core import PydanticSerializationError, to_jsonable_python

from baselines.errors import InputError
from baselines.protocol import Spaces
from data_gen.io.own_code import blaming, require_methods, resolve, typed
from data_gen.tasks.base import Family
from dpt.config.checking import construct, field_names
from dpt.config.networks import Network
from dpt.config.reading import Settings

# These annotations do not say how to read a recipe's text, so a number is taken for one.
UNTYPED = (Any, object, dict, list, tuple, dict[str, Any], list[Any])


@dataclasses.dataclass(frozen=True)
class OwnNetwork(Network):
    path: str
    # The class's fields, as JSON holds them.
    options: dict[str, Any]

    @classmethod
    def read(cls, path: str, given: Settings) -> Self:
        """Check the class, and the recipe's values for its fields."""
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
            return cls(path, to_jsonable_python(options))
        except PydanticSerializationError as error:
            raise InputError(
                f"the fields of {path} must be numbers, text or lists of those, so that a "
                f"checkpoint can store them: {error}"
            ) from None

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
