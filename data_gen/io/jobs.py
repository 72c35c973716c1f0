"""Jobs that each make one file, so that work can be shared out, stopped and resumed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from data_gen.io.parallel import in_parallel
from data_gen.io.share import WHOLE, Share
from data_gen.io.storage import replacing

Job = Callable[[], bytes]


@dataclass(frozen=True)
class JobFolder:
    """A job is done once a file has its name."""

    path: Path
    workers: int | None
    share: Share = WHOLE
    # If earlier files cannot be trusted: those that this process has made since it started.
    made: set[Path] | None = None

    def within(self, name: str) -> Self:
        return replace(self, path=self.path / name)

    def pending(self, names: Sequence[str]) -> list[str]:
        """Return those of this process's share that are still to do."""
        return [name for name in self.share.of(names) if not self._is_done(name)]

    def run(
        self,
        jobs: Mapping[str, Job],
        title: str,
        all_needed: bool = False,
        then: Callable[[str], object] = lambda name: None,
    ) -> None:
        """Do this share's jobs and, if all are needed, then any that the others have not."""
        names = self.pending(list(jobs))
        if all_needed:
            names += [n for n in reversed(list(jobs)) if not (n in names or self._is_done(n))]
        calls: list[Callable[[], bytes | None]] = [
            partial(_unless_done, self.path / n, jobs[n]) if self.made is None else jobs[n]
            for n in names
        ]
        for content, name in zip(in_parallel(calls, self.workers, title), names, strict=True):
            if content is not None:
                self.keep(name, content)
            then(name)

    def keep(self, name: str, content: bytes) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with replacing(self.path / name, writer=f"-{self.share.index}") as path:
            path.write_bytes(content)
        if self.made is not None:
            self.made.add(self.path / name)

    def has(self, names: Iterable[str]) -> bool:
        return all((self.path / name).exists() for name in names)

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def _is_done(self, name: str) -> bool:
        path = self.path / name
        return path.exists() if self.made is None else path in self.made


def _unless_done(path: Path, job: Job) -> bytes | None:
    return None if path.exists() else job()
