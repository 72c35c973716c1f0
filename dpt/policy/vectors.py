"""Contexts and arms' features, from a user's numbers to what an agent sees."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from baselines.errors import InputError
from baselines.protocol import Spaces
from data_gen.io.own_code import is_import_path
from data_gen.io.tables import Table
from dpt.config.reading import Settings

CONTEXT = {"context": ["context*"]}
FEATURES = {"features": ["feature*"]}
# The square of a larger reward or feature could overflow a network's single precision.
LARGEST = 1e17


class Vectors(NamedTuple):
    """Their lengths, which are 0 where an agent sees none."""

    family: str
    context: int
    features: int
    # Whether the contexts, or else the features, end in a 1 that the user's function omits.
    has_intercept: bool

    @classmethod
    def of(cls, task: Settings, spaces: Spaces, shows_features: bool) -> Self:
        context = spaces.observation_shape[0] if spaces.observation_kind == "vector" else 0
        features = spaces.action_features if shows_features else 0
        is_function = is_import_path(task["family"]) and {"arguments", "horizon"} <= task.keys()
        return cls(task["family"], context, features, is_function)

    @property
    def shown(self) -> bool:
        return bool(self.context or self.features)

    @property
    def headings(self) -> dict[str, list[str]]:
        return (CONTEXT if self.context else {}) | (FEATURES if self.features else {})

    def contexts(
        self, rows: Float[np.ndarray, "row n"], where: str
    ) -> Float[np.ndarray, "row x"]:
        return self._fit(rows, [1], self.context, self.has_intercept, where)[:, 0]

    def arm_features(
        self, rows: Float[np.ndarray, "row n"], arms: Sequence[int], where: str
    ) -> Float[np.ndarray, "row arm feature"]:
        """`arms` lists how many arms a row may describe."""
        return self._fit(
            rows, arms, self.features, self.has_intercept and not self.context, where
        )

    def _fit(
        self, rows: np.ndarray, counts: Sequence[int], size: int, adds_one: bool, where: str
    ) -> Float[np.ndarray, "row count size"]:
        for count in counts:
            if adds_one and rows.shape[1] == count * (size - 1):
                vectors = rows.reshape(len(rows), count, size - 1)
                return np.pad(vectors, [(0, 0), (0, 0), (0, 1)], constant_values=1)
            if rows.shape[1] == count * size:
                vectors = rows.reshape(len(rows), count, size)
                # A function that gives no contexts may have one-hot rows shown in their place.
                is_one_hot = (np.sort(vectors) == np.eye(size)[-1]).all()
                if not adds_one or (vectors[..., -1] == 1).all() or is_one_hot:
                    return vectors
        each = f" for each of {counts[0]} arms" if counts[0] > 1 else ""
        if len(counts) > 1:
            each += ", or for the one pulled"
        needs = f"{self.family} needs {size - adds_one}{each}"
        raise InputError(f"{where} has {rows.shape[1]} numbers, and {needs}")


def typed_vector(given: Any, name: str) -> Float[np.ndarray, "1 n"]:
    with suppress(TypeError, ValueError):
        values = np.array(given, float).ravel()
        if (abs(values) <= LARGEST).all():
            return values[None]
    raise InputError(
        f"{name} must be a list of finite numbers, of size up to {LARGEST:g}, not {given!r}"
    )


def read_vector(table: Table, name: str) -> Float[np.ndarray, "row n"]:
    columns = {part: table.numbers(part) for part in table.parts(name)}
    for part, values in columns.items():
        table.require(abs(values) <= LARGEST, part, f"is larger than {LARGEST:g}; rescale it")
    return np.column_stack(list(columns.values()))


def columns_of(table: Table, name: str) -> str:
    """Name a vector's columns, for a message."""
    headings = [part.removeprefix(f"{name} ") for part in table.parts(name)]
    return ", ".join(headings if len(headings) < 7 else [*headings[:3], "…", headings[-1]])
