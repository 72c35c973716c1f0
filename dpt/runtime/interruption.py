"""Ctrl-C, or a scheduler's SIGTERM, asks a run to stop where it can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self


class Interruption:
    """A second signal stops the run at once."""

    def __init__(self) -> None:
        self.asked = False
        self.waits = True
        self.before: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        # No other thread gets signals, or may handle them.
        if threading.current_thread() is threading.main_thread():
            numbers = signal.SIGINT, signal.SIGTERM
            self.before = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        for number, handler in self.before.items():
            signal.signal(number, handler)
        # A signal during the last save must still stop whatever would follow.
        if self.asked and error_type is None:
            raise KeyboardInterrupt

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For long work that follows a save."""
        self.waits = False
        try:
            yield
        finally:
            self.waits = True

    def _handle(self, *_: object) -> None:
        if self.asked or not self.waits:
            raise KeyboardInterrupt
        self.asked = True
