"""Independent random streams from one seed."""

import zlib

import numpy as np


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """Return the generator for one purpose, such as `("test", "tasks", block)`.

    It depends on nothing else, so neither the order of the work nor who does it can
    change a result.
    """
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def block_sizes(total: int, size: int) -> list[int]:
    """Split `total` tasks into blocks of `size` and a remainder."""
    return [min(size, total - start) for start in range(0, total, size)]
