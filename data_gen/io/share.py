"""One process's part of some work."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Share:
    """Every `count`th item, starting at `index`."""

    index: int = 0
    count: int = 1

    @classmethod
    def from_torchrun(cls) -> Self | None:
        if "LOCAL_RANK" not in os.environ or "WORLD_SIZE" not in os.environ:
            return None
        return cls(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))

    @property
    def rows(self) -> slice:
        return slice(self.index, None, self.count)

    def of(self, items: Sequence[T]) -> list[T]:
        return list(items[self.rows])

    def split(self, parts: int) -> list[Self]:
        return [
            type(self)(self.index + self.count * p, self.count * parts) for p in range(parts)
        ]


WHOLE = Share()


def is_lead() -> bool:
    """Under torchrun, only the first process prints, logs and saves a model."""
    return (Share.from_torchrun() or WHOLE).index == 0
