"""Timing a call or a whole command, and writing the result as a row."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import psutil
import torch

from baselines.protocol import AgentFactory, Transition
from data_gen.rollout import rollout
from data_gen.tasks.base import Family

# The work, our figure, the yardstick's, and their ratio.
Row = list[str]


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


def fastest(work: Callable[[], object], runs: int = 3) -> float:
    """The best of several runs leaves out compiling, and other programs' work."""
    return min(seconds(work) for _ in range(runs))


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


def step_time(
    family: Family, build: AgentFactory, tasks: int, episodes: int | None = None, runs: int = 2
) -> float:
    """Return the seconds of a step of one task, its simulation included. Idle ones are none."""
    problem, times = family.problem(episodes), []

    def count(_: int, transition: Transition) -> None:
        active.append(transition.situation.active)

    for _ in range(runs):
        rng, active = np.random.default_rng(0), []
        batch, agent = family.sample(tasks, rng), build(problem, tasks, rng)
        times.append(seconds(partial(rollout, batch, agent, problem, rng, [count])))
    return min(times) / np.sum(active)


def shown(time: float) -> str:
    units = (1, "s"), (1e-3, "ms"), (1e-6, "µs")
    size, unit = next((each for each in units if time >= each[0]), (1e-9, "ns"))
    return f"{float(f'{time / size:.2g}'):g} {unit}"


def against(work: str, ours: float, theirs: float, yardstick: str) -> Row:
    ratio = f"{float(f'{theirs / ours:.2g}'):,g}× as fast"
    return [work, shown(ours), f"{shown(theirs)}, {yardstick}", ratio]


def tenfold(work: str, time: Callable[[int], float], size: int) -> Row:
    """Set ten times the size beside the size. `work` has a place for it."""
    small, large = time(size), time(10 * size)
    ratio = f"{large / small:.1f}× the time"
    return [
        work.format(f"{10 * size:,}"),
        shown(large),
        f"{shown(small)}, with {size:,}",
        ratio,
    ]
