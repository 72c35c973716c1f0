"""Metrics go to W&B and to `metrics.jsonl`, which is the record."""

import json
import logging
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import wandb
from jaxtyping import Float

from baselines.errors import InputError
from data_gen.io.storage import write_atomically
from dpt.evaluation.curves import Curves
from dpt.evaluation.summary import STATISTICS, Summary, has_regret
from dpt.reporting.table import table_rows

METRICS = "metrics.jsonl"
# Seconds to wait for W&B, as a run starts and as it ends.
PATIENCE = 20


def wandb_mode() -> Literal["offline", "disabled"] | None:
    """Return the mode to force on W&B, so that it never asks anyone to log in."""
    if wandb.run is None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        os.environ.setdefault("WANDB_SILENT", "true")
    mode = os.environ.get("WANDB_MODE")
    if mode == "disabled":
        return "disabled"
    if mode in ("offline", "dryrun"):
        return None
    if mode not in (None, "online", "shared"):
        raise InputError(f"WANDB_MODE must be online, offline or disabled, not '{mode}'")
    # While the caller has a run, `wandb.login` says nothing of the account.
    if wandb.run is not None:
        if not (wandb.run.offline or wandb.run.disabled):
            return None
        if mode:
            raise InputError(f"WANDB_MODE is {mode}, but your program's own W&B run is not")
        return "offline"
    try:
        if wandb.login(prompt=False, verify=False):
            return None
    except wandb.Error as error:
        raise InputError(f"W&B refuses its credentials: {error}") from None
    if mode:
        raise InputError(f"WANDB_MODE is {mode}, but nobody is logged in; run `wandb login`")
    return "offline"


class Tracker:
    """One W&B run, kept in the output folder. It replaces any rows from `first_step` on."""

    def __init__(
        self, folder: Path, job: str, config: Mapping[str, Any], first_step: int = 0
    ) -> None:
        self.path = folder / METRICS
        _forget_from(self.path, first_step)
        self.run: wandb.Run | None = None
        first = wandb_mode()
        # A disabled run would take the place of the caller's, as `wandb.run`.
        if first == "disabled":
            return
        for mode in (first, "offline"):
            with _tolerating(f"W&B did not start {mode}" if mode else "W&B did not start"):
                self.run = _start(folder, job, config, mode)
                break

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self.run:
            with _tolerating("W&B did not finish"):
                self.run.finish(exit_code=int(error_type is not None))

    def log(self, step: int, metrics: Mapping[str, float]) -> None:
        self._write(step, metrics, metrics)

    def log_curves(
        self,
        step: int,
        name: str,
        episodes: Sequence[int],
        curves: Mapping[str, Float[np.ndarray, " point"]],
    ) -> None:
        xs = list(episodes)
        ys = [curve.tolist() for curve in curves.values()]
        chart = wandb.plot.line_series(xs, ys, list(curves), title=name, xname="episode")
        plain = {"episodes": xs, "regret": dict(zip(curves, ys, strict=True))}
        self._write(step, {name: plain}, {name: chart})

    def log_summary(self, step: int, summary: Summary, curves: Curves) -> None:
        metrics = {}
        for name, agent in summary["agents"].items():
            for key in filter(agent.get, STATISTICS):
                metrics[f"eval/{name}/{key}"] = agent[key]["mean"]
                metrics[f"eval/{name}/{key}_stderr"] = agent[key]["stderr"]
            mistakes = agent["mistakes"].items()
            metrics |= {f"eval/{name}/mistakes_{e}": m["mean"] for e, m in mistakes if m}
        self.log(step, metrics)
        if curves.agents and has_regret(summary):
            means = {name: each.regret.mean for name, each in curves.agents.items()}
            self.log_curves(step, "eval/regret_curve", curves.points, means)
        header, rows = table_rows(summary)
        plain = {"columns": header, "rows": rows}
        table = wandb.Table([*header], rows)
        self._write(step, {"eval/comparison": plain}, {"eval/comparison": table})

    def _write(self, step: int, plain: Mapping[str, Any], rich: Mapping[str, Any]) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"step": step, **plain}) + "\n")
        # If logging fails, the run is given up.
        run = self.run
        self.run = None
        if run:
            with _tolerating("W&B has stopped"):
                run.log({"step": step, **rich})
                self.run = run


def _start(folder: Path, job: str, config: Mapping[str, Any], mode: Any) -> wandb.Run:
    patience = float(os.environ.get("WANDB_INIT_TIMEOUT", PATIENCE))
    settings = wandb.Settings(console="off", init_timeout=patience, finish_timeout=patience)
    if wandb.run:
        settings.silent = True
    run = wandb.init(
        project=os.environ.get("WANDB_PROJECT", "decision-pretrained-transformer"),
        group=os.environ.get("WANDB_RUN_GROUP") or config["task"]["family"],
        job_type=job,
        config=dict(config),
        dir=folder,
        mode=mode,
        # WANDB_RUN_ID, if set, is the caller's.
        id=uuid.uuid4().hex[:8] if wandb.run else None,
        reinit="create_new",
        settings=settings,
    )
    # W&B's own step cannot go back, as ours does on resuming.
    run.define_metric("*", step_metric="step")
    return run


@contextmanager
def _tolerating(what: str) -> Iterator[None]:
    """Nothing that goes wrong with W&B may cost a run."""
    try:
        yield
    except Exception as error:
        logging.getLogger("dpt").warning(
            "%s (%s). The run goes on, and %s has its log.", what, error, METRICS
        )


def _forget_from(path: Path, step: int) -> None:
    """Drop the rows that a resumed run will write again, and any half-written one."""
    rows = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    kept = [row for row in rows if row.endswith(b"\n") and json.loads(row)["step"] < step]
    write_atomically(path, b"".join(kept))
