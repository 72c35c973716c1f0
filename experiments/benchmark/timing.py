"""Timing a call, or a whole command."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil
import torch

from experiments.pages import fill, hardware, markdown_table

PAGE = "experiments/benchmark/README.md"


class Cost(NamedTuple):
    began: float
    seconds: float
    # The largest sum of its processes' proportional sets, or resident sets off Linux.
    gigabytes: float


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def command(*arguments: object) -> Cost:
    began, peak = time.time(), 0
    line = [sys.executable, "-m", "dpt", *map(str, arguments), "--device=cpu"]
    process = psutil.Popen(line, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            uses = [p.memory_full_info() for p in (process, *process.children(recursive=True))]
            peak = max(peak, sum(getattr(use, "pss", use.rss) for use in uses))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.5)
    assert process.returncode == 0
    return Cost(began, time.time() - began, peak / 1e9)


def publish(
    page: str, block: str, header: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    fill(page, block, f"{markdown_table(header, rows)}\n\nMeasured on {hardware()}.")
