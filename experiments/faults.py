"""Mistreat real `dpt run` processes: `python -m experiments.faults`.

It kills them at twenty random moments, interrupts them, and starts two in one folder. Each
folder must end with the files of an undisturbed run, and never lose a finished one.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq

FLAGS = [
    "--data.tasks=12000",
    "--data.episodes=10",
    "--train.steps=120",
    "--train.save_every=10",
]
FLAGS += ["--train.batch_size=16", "--train.validate_every=60", "--eval.episodes=10"]
FLAGS += ["--eval.agents=[psrl,mbie_eb]", "--workers=2"]
KILLS = 20


def start(out: Path) -> subprocess.Popen[str]:
    line = [sys.executable, "-m", "dpt", "run", "river", "--out", str(out), *FLAGS]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen(line, **pipes, text=True, start_new_session=True)


def outcome(out: Path) -> dict[Path, object]:
    """What a run made, without the timings in its records."""
    kept = ("*.parquet", "*.safetensors", "manifest.json", "metrics.jsonl", "table.csv")
    return {
        p.relative_to(out): repr(pq.read_table(p).to_pydict())
        if p.name == "results.parquet"
        else p.read_bytes()
        for pattern in kept
        for p in out.rglob(pattern)
    }


def written(out: Path) -> set[tuple[Path, int]]:
    files = set()
    with suppress(FileNotFoundError):
        for path in out.rglob("*"):
            if (
                path.is_file()
                and not path.name.startswith(".lock")
                and "wandb" not in path.parts
            ):
                files.add((path, path.stat().st_mtime_ns))
    return files


def await_writes(process: subprocess.Popen[str], out: Path, count: int) -> None:
    """Writes are where a kill can do harm, so moments are counted in them."""
    seen = written(out)
    goal = len(seen) + count
    while process.poll() is None and len(seen) < goal:
        seen |= written(out)


def finish(out: Path, expected: dict[Path, object]) -> None:
    errors = (process := start(out)).communicate()[1]
    assert process.returncode == 0, errors
    assert outcome(out) == expected


def main(work: Path) -> None:
    start(work / "whole").communicate()
    expected, rng, kills, number = outcome(work / "whole"), np.random.default_rng(0), 0, 0
    while kills < KILLS:
        out, shards = work / f"killed-{(number := number + 1)}", set()
        while kills < KILLS and not (out / "eval/report.html").exists():
            await_writes(process := start(out), out, rng.integers(1, 45))
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                kills += 1
                latest, _ = max(written(out), key=lambda file: file[1])
                print(f"Kill {kills}, after {latest.relative_to(work)}")
            process.communicate()
            now = {file for file in written(out / "data") if file[0].suffix == ".parquet"}
            assert shards <= now
            shards = now
        finish(out, expected)

    out = work / "interrupted"
    for marker in ("data/train-00000.parquet", "model/metrics.jsonl", "eval/.pieces"):
        process = start(out)
        while not (out / marker).exists():
            time.sleep(0.01)
        time.sleep(0.3)
        os.killpg(process.pid, signal.SIGINT)
        began, errors = time.perf_counter(), process.communicate()[1]
        assert process.returncode == 130 and "Traceback" not in errors, errors
        print(
            f"Ctrl-C in {marker.partition('/')[0]}: gone in {time.perf_counter() - began:.1f} s"
        )
    finish(out, expected)

    rivals = [start(work / "shared") for _ in range(2)]
    assert sum("another process is writing" in rival.communicate()[1] for rival in rivals) == 1
    assert outcome(work / "shared") == expected
    print("Every folder ended as the undisturbed one did.")


if __name__ == "__main__":
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
