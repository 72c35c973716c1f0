"""Metrics go to W&B and to `metrics.jsonl`, which is the record."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import wandb
from jaxtyping import Float

from baselines.errors import InputError
from data_gen.storage import write_atomically

METRICS = "metrics.jsonl"


def wandb_mode() -> Literal["offline"] | None:
    """Return the mode to force on W&B, so that it never asks anyone to log in."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    mode = os.environ.get("WANDB_MODE")
    if mode in ("offline", "dryrun", "disabled"):
        return None
    if mode not in (None, "online", "shared"):
        raise InputError(f"WANDB_MODE must be online, offline or disabled, not '{mode}'")
    try:
        if wandb.login(prompt=False, verify=False):
            return None
    except wandb.Error as error:
        raise InputError(f"W&B refuses its credentials: {error}") from None
    if mode:
        raise InputError(f"WANDB_MODE is {mode}, but nobody is logged in; run `wandb login`")
    return "offline"


class Tracker:
    """One W&B run, kept in the output folder."""

    def __init__(
        self, folder: Path, job: str, config: Mapping[str, Any], resumed_step: int = 0
    ) -> None:
        self.path = folder / METRICS
        _forget_after(self.path, resumed_step)
        try:
            self.run = wandb.init(
                project=os.environ.get("WANDB_PROJECT", "decision-pretrained-transformer"),
                group=config["task"]["family"],
                job_type=job,
                config=dict(config),
                dir=folder,
                mode=wandb_mode(),
                reinit="create_new",
                settings=wandb.Settings(console="off"),
            )
        except wandb.Error as error:
            raise InputError(f"W&B did not start ({error}); try WANDB_MODE=offline") from None
        # W&B's own step cannot go back, as ours does on resuming.
        self.run.define_metric("*", step_metric="step")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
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
        xs, ys = list(episodes), [curve.tolist() for curve in curves.values()]
        chart = wandb.plot.line_series(xs, ys, list(curves), title=name, xname="episode")
        plain = {"episodes": xs, "regret": dict(zip(curves, ys, strict=True))}
        self._write(step, {name: plain}, {name: chart})

    def log_table(
        self, step: int, name: str, header: Sequence[str], rows: Sequence[Sequence[str]]
    ) -> None:
        table = wandb.Table(columns=list(header), data=[list(row) for row in rows])
        self._write(step, {name: {"columns": header, "rows": rows}}, {name: table})

    def _write(self, step: int, plain: Mapping[str, Any], rich: Mapping[str, Any]) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"step": step, **plain}) + "\n")
        self.run.log({"step": step, **rich})


def _forget_after(path: Path, step: int) -> None:
    """Drop the rows that a resumed run will write again, and any half-written one."""
    rows = path.read_bytes().splitlines(keepends=True) if path.exists() and step else []
    kept = [row for row in rows if row.endswith(b"\n") and json.loads(row)["step"] <= step]
    write_atomically(path, b"".join(kept))
