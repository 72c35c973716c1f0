"""An evaluation's finished jobs, on disk, so that it can be shared out and resumed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from data_gen.io.parallel import in_parallel
from data_gen.io.share import WHOLE, Share
from data_gen.io.storage import replacing

FOLDER = ".pieces"
Job = Callable[[], Sequence[np.ndarray]]


@dataclass(frozen=True)
class JobStore:
    folder: Path
    workers: int | None
    share: Share = WHOLE
    # If earlier pieces cannot be trusted: those that this process has made since it started.
    made: set[Path] | None = None

    def within(self, name: str) -> Self:
        return replace(self, folder=self.folder / name)

    def own(self, names: Sequence[str]) -> list[str]:
        """Return those of this process's share that are still to do."""
        return [name for name in self.share.of(names) if not self._is_done(name)]

    def make(self, jobs: Mapping[str, Job], title: str, all_needed: bool = False) -> None:
        """Do this share's jobs and, if all are needed, then any that the others have not."""
        names = self.own(list(jobs))
        if all_needed:
            names += [
                n for n in replace(self, share=WHOLE).own(list(jobs))[::-1] if n not in names
            ]
        runs: list[Callable[[], Sequence[np.ndarray] | None]] = [
            partial(_unless_done, self.folder / name, jobs[name])
            if self.made is None
            else jobs[name]
            for name in names
        ]
        for arrays, name in zip(in_parallel(runs, self.workers, title), names, strict=True):
            if arrays is not None:
                self.keep(name, arrays)

    def keep(self, name: str, arrays: Sequence[np.ndarray]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        numbered = {str(i): np.ascontiguousarray(array) for i, array in enumerate(arrays)}
        with replacing(self.folder / name, writer=f"-{self.share.index}") as path:
            path.write_bytes(safetensors.numpy.save(numbered))
        if self.made is not None:
            self.made.add(self.folder / name)

    def has(self, names: Iterable[str]) -> bool:
        return all((self.folder / name).exists() for name in names)

    def read(self, name: str) -> list[np.ndarray]:
        numbered = safetensors.numpy.load_file(self.folder / name)
        return [numbered[str(i)] for i in range(len(numbered))]

    def _is_done(self, name: str) -> bool:
        path = self.folder / name
        return path.exists() if self.made is None else path in self.made


def _unless_done(path: Path, job: Job) -> Sequence[np.ndarray] | None:
    return None if path.exists() else job()
