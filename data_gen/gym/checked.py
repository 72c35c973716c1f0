"""An environment whose every answer is checked, since it may go wrong at any step."""

import math
import reprlib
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
        self.observation_space = space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        with blaming(self.name):
            seen, info = self.env.reset(seed=seed)
        return self._shown(seen), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        with blaming(self.name):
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
            return _read(self.observation_space, self.whole, seen)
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


def _parts(space: Dict | Tuple) -> dict[Any, Space]:
    return space.spaces if isinstance(space, Dict) else dict(enumerate(space.spaces))


def _read(space: Space, whole: Any, seen: Any) -> Any:
    """Return a copy of what `space` describes, as the environment may reuse its arrays."""
    if isinstance(space, Discrete):
        if int(seen) != seen or not 0 <= int(seen) - int(space.start) < int(space.n):
            raise ValueError
        return int(seen)
    if isinstance(space, Dict | Tuple):
        parts = {n: _read(part, whole[n], seen[n]) for n, part in _parts(space).items()}
        return parts if isinstance(space, Dict) else tuple(parts.values())
    if isinstance(space, Box):
        if not np.isfinite(seen := np.array(seen).reshape(space.shape)).all():
            raise ValueError
    elif not np.isfinite(np.asarray(flatten(space, seen), float)).all():
        raise ValueError
    return seen
