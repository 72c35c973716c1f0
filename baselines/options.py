"""Typed, validated options for agents, families and recipes."""

from typing import Annotated, TypeVar, cast, dataclass_transform

import pydantic
from pydantic_core import PydanticCustomError

T = TypeVar("T")

Share = Annotated[float, pydantic.Field(ge=0, le=1)]
PositiveShare = Annotated[float, pydantic.Field(gt=0, le=1)]
ProperShare = Annotated[float, pydantic.Field(gt=0, lt=1)]
# How many times every observation is counted.
Sharpness = Annotated[float, pydantic.Field(ge=1)]


@dataclass_transform(frozen_default=True, kw_only_default=True)
def options(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass that checks its fields when it is constructed."""
    # A command constructs few of these classes, and building every validator delays it.
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)
    decorate = pydantic.dataclasses.dataclass(frozen=True, kw_only=True, config=config)
    return cast(type[T], decorate(cls))


def not_own_code() -> Exception:
    """Return the error that ends an option's list of choices, if it takes the user's code."""
    return PydanticCustomError("own_code", "your own, as in my_file:my_name")
