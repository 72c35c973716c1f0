"""Threads do not spin on cores that another program needs."""

import os
import subprocess
import sys

import pytest
from threadpoolctl import ThreadpoolController

from dpt.runtime import threads
from tests.helpers import ROOT

SETTINGS = "OMP_WAIT_POLICY", "OPENBLAS_NUM_THREADS", *threads.SHORT_WAITS
TORCH_FIRST = """
import os, queue, time, psutil, torch
torch.set_num_threads(2)
from dpt.runtime import threads

asked, loads = queue.Queue(), queue.Queue()

def load_of_others(cores):
    asked.put(True)
    return loads.get()

def threads_after(load):
    loads.put(load)
    asked.get()
    return psutil.Process().num_threads()

threads._load_of_others = load_of_others
asked.get()
crowded = threads_after(10**6)
threads_after(0)
# The sleeping team ends, or else this program runs out of time.
while psutil.Process().num_threads() > crowded - len(os.sched_getaffinity(0)):
    time.sleep(0.01)
assert torch.get_num_threads() == 2
"""


@pytest.fixture
def environment(monkeypatch):
    plain = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    monkeypatch.setattr(os, "environ", plain)
    monkeypatch.setattr(threads, "_adjust_loaded", lambda *_: None)
    threads._spinning_blas.cache_clear()
    yield plain
    threads._spinning_blas.cache_clear()


@pytest.mark.parametrize(
    ("chosen", "spins"),
    [({}, "1000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "active"}, None)],
)
def test_waits_are_short_unless_the_user_chose_them(environment, chosen, spins):
    environment.update(chosen)
    threads.limit_spinning()
    assert environment.get("GOMP_SPINCOUNT") == spins


def test_importing_dpt_shortens_the_waits_before_torch_loads(environment):
    code = "import dpt, os, sys; print(os.environ['GOMP_SPINCOUNT'], 'torch' in sys.modules)"
    said = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT)
    assert said.split() == [b"1000", b"False"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere torch has another OpenMP")
def test_an_openmp_that_was_loaded_first_is_throttled_only_beside_a_load(environment):
    command = [sys.executable, "-c", TORCH_FIRST]
    subprocess.run(command, env=environment, cwd=ROOT, check=True, timeout=300)


@pytest.mark.parametrize(("chosen", "inside"), [({}, 1), ({"OPENBLAS_NUM_THREADS": "2"}, 2)])
def test_blas_has_one_thread_only_while_we_compute(environment, chosen, inside):
    import scipy.linalg  # noqa: F401

    environment.update(chosen)
    blas = ThreadpoolController().select(threading_layer="pthreads")
    if not blas.lib_controllers:
        pytest.skip("NumPy has another BLAS")

    def counts():
        return {library["num_threads"] for library in blas.info()}

    with blas.limit(limits=2):
        assert threads.on_one_blas_thread(counts)() == {inside}
        assert counts() == {2}
