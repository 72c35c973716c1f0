"""An environment whose every answer is checked, since it may go wrong at any step."""

import math
import reprlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Space, Tuple, flatdim, flatten

from baselines.errors import InputError
from data_gen.io.own_code import blaming


class Checked(gymnasium.Wrapper):
    """It shows only the parts of an observation that are numbers."""

    def __init__(self, env: gymnasium.Env, name: str) -> None:
        super().__init__(env)
        self.name, self.whole = name, env.observation_space
        # The names of the other parts, such as a mission in words.
        self.unseen: list[str] = []
        if (space := self._readable(self.whole, "")) is None:
            raise InputError(f"{name} has observations of no fixed size: {self.whole}")
        self.observation_space, self._read = space, _reader(space, self.whole)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        with blaming(self.name):
            seen, info = self.env.reset(seed=seed)
        return self._shown(seen), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        with blaming(self.name):
            return self._step(action)

    def _step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        ended = bool(terminated), bool(truncated)
        try:
            is_number = math.isfinite(reward)
        except (TypeError, ValueError, OverflowError):
            is_number = False
        if not is_number:
            raise InputError(
                f"{self.name} paid the reward {reprlib.repr(reward)}, which is no finite number"
            )
        return self._shown(seen), float(reward), *ended, info

    def _shown(self, seen: Any) -> Any:
        try:
            return self._read(seen)
        except (TypeError, ValueError, LookupError, OverflowError):
            raise InputError(
                f"{self.name} showed the observation {reprlib.repr(seen)}, "
                f"which is not finite or does not fit {self.whole}"
            ) from None

    def _readable(self, space: Space, path: str) -> Space | None:
        if isinstance(space, Dict | Tuple):
            kept = {
                name: found
                for name, part in _parts(space).items()
                if (found := self._readable(part, f"{path}.{name}")) is not None
            }
            if kept == _parts(space):
                return space
            return Dict(list(kept.items())) if kept else None
        try:
            flatdim(space)
        except (NotImplementedError, ValueError):
            self.unseen.append(path.lstrip("."))
            return None
        return space


def step_all(envs: Sequence[Any], actions: Sequence[int]) -> list[tuple]:
    """Blame once for all, since that takes as long as a small environment's step."""
    pairs = zip(envs, actions, strict=True)
    if not isinstance(envs[0], Checked):
        return [env.step(action) for env, action in pairs]
    with blaming(envs[0].name):
        return [env._step(action) for env, action in pairs]


def _parts(space: Dict | Tuple) -> dict[Any, Space]:
    return space.spaces if isinstance(space, Dict) else dict(enumerate(space.spaces))


def _reader(space: Space, whole: Any) -> Callable[[Any], Any]:
    """It copies what `space` describes, as the environment may reuse its arrays."""
    if isinstance(space, Discrete):
        return partial(_read_index, range(space.start, int(space.start) + int(space.n)))
    if isinstance(space, Dict | Tuple):
        readers = {name: _reader(part, whole[name]) for name, part in _parts(space).items()}
        return partial(_read_parts, readers, isinstance(space, Dict))
    if isinstance(space, Box):
        return partial(_read_array, space.shape)
    return partial(_read_other, space)


def _read_index(indices: range, seen: Any) -> int:
    if (index := int(seen)) != seen or index not in indices:
        raise ValueError
    return index


def _read_parts(readers: dict[Any, Callable[[Any], Any]], named: bool, seen: Any) -> Any:
    parts = {name: read(seen[name]) for name, read in readers.items()}
    return parts if named else tuple(parts.values())


def _read_array(shape: tuple[int, ...], seen: Any) -> np.ndarray:
    values = np.array(seen).reshape(shape)
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise ValueError
    return values


def _read_other(space: Space, seen: Any) -> Any:
    _read_array((-1,), np.asarray(flatten(space, seen), float))
    return seen
