"""Keeping idle threads from spinning on cores that other programs need.

An OpenMP thread waits for its team by spinning, for about 10 ms. If a teammate has lost its
core to another program, every small operation then lasts a whole time slice. So the wait is
shortened. The number of threads never follows the load, so no result does.
"""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Collection, Mapping
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import psutil
import wrapt
from threadpoolctl import ThreadpoolController

P = ParamSpec("P")
T = TypeVar("T")
# What GNU's OpenMP and LLVM's or Intel's read as they load. 1,000 spins take about 30 µs.
SHORT_WAITS = {"GOMP_SPINCOUNT": "1000", "KMP_BLOCKTIME": "0"}
SECONDS_BETWEEN_CHECKS = 0.25
# The load, in cores, that is put down to background services and to the clock's resolution.
NEGLIGIBLE_LOAD = 0.3
# Throttling takes a thread for each core, too many if a large machine has many small runs.
MOST_CORES_PER_THREAD = 32
OMP_PAUSE_SOFT = 1


def limit_spinning() -> None:
    """Shorten the waits of libraries that are loaded or will be, unless the user chose them."""
    if "OMP_WAIT_POLICY" in os.environ:
        return
    unset = {name: value for name, value in SHORT_WAITS.items() if name not in os.environ}
    os.environ.update(unset)
    # If torch is imported already, this is called at once.
    wrapt.register_post_import_hook(lambda _: _adjust_loaded(unset), "torch")


def _adjust_loaded(unset: Mapping[str, str]) -> None:
    for library in ThreadpoolController().select(user_api="openmp").lib_controllers:
        if hasattr(library.dynlib, "kmp_set_blocktime"):
            if "KMP_BLOCKTIME" in unset:
                library.dynlib.kmp_set_blocktime(int(unset["KMP_BLOCKTIME"]))
        elif library.prefix == "libgomp" and "GOMP_SPINCOUNT" in unset:
            _start_throttling(library.dynlib, library.num_threads)


def on_one_blas_thread(function: Callable[P, T]) -> Callable[P, T]:
    """OpenBLAS's threads spin without limit for each other, and our matrices are too small to
    gain from them. The caller's own NumPy code keeps its threads.
    """

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> T:
        # `threadpool_limits` would take longer than one step of a `Policy`.
        before = [(library, library.get_num_threads()) for library in _spinning_blas()]
        threaded = [(library, threads) for library, threads in before if threads > 1]
        for library, _ in threaded:
            library.set_num_threads(1)
        try:
            return function(*args, **kwargs)
        finally:
            for library, threads in threaded:
                library.set_num_threads(threads)

    return limited


@cache
def _spinning_blas() -> list[Any]:
    """Return NumPy's and SciPy's copies of OpenBLAS, unless the user chose their threads."""
    if "OPENBLAS_NUM_THREADS" in os.environ:
        return []
    import scipy.special  # noqa: F401 (It loads both.)

    found = ThreadpoolController().select(internal_api="openblas").lib_controllers
    # A copy that is built on OpenMP shares its threads with torch.
    return [library for library in found if library.threading_layer == "pthreads"]


def _start_throttling(libgomp: Any, threads: int) -> None:
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    if threads > 1 and 0 < len(cores) <= MOST_CORES_PER_THREAD * threads:
        threading.Thread(
            target=_throttle_while_crowded,
            args=(libgomp, threads, cores),
            name="dpt-load",
            daemon=True,
        ).start()


def _throttle_while_crowded(libgomp: Any, threads: int, cores: Collection[int]) -> None:
    """GNU's OpenMP reads its wait once, as it loads, and has no call that changes it.

    But it spins only 100 times while it has more threads than cores (see GOMP_SPINCOUNT in its
    manual), so this thread starts a team that sleeps. That would slow a run that is alone
    by up to a half, so the team is kept only while other programs compete for the cores.
    """
    tolerated = max(len(cores) - threads, 0) + NEGLIGIBLE_LOAD
    do_nothing = ctypes.cast(libgomp.omp_get_thread_num, ctypes.c_void_p)
    while True:
        while _load_of_others(cores) <= tolerated:
            pass
        libgomp.GOMP_parallel(do_nothing, None, len(cores) + 1, 0)
        # Before GCC 9, a team lasts as long as the thread that started it.
        while _load_of_others(cores) > tolerated or not hasattr(
            libgomp, "omp_pause_resource_all"
        ):
            pass
        # This ends only the calling thread's team.
        libgomp.omp_pause_resource_all(OMP_PAUSE_SOFT)


def _load_of_others(cores: Collection[int]) -> float:
    """Wait a moment, and return how many of these cores other programs kept busy meanwhile."""
    before = _seconds_of_others(cores)
    began = time.monotonic()
    time.sleep(SECONDS_BETWEEN_CHECKS)
    return (_seconds_of_others(cores) - before) / (time.monotonic() - began)


def _seconds_of_others(cores: Collection[int]) -> float:
    """Return the cores' time that was neither idle nor ours, from an arbitrary origin."""
    times = enumerate(psutil.cpu_times(percpu=True))
    idle = sum(each.idle + each.iowait for core, each in times if core in cores)
    return len(cores) * time.monotonic() - idle - time.process_time()
