"""The loop that every kind of training shares: it steps, saves, logs and validates."""

import math
import time
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch

from baselines.errors import InputError
from data_gen.io.progress import progress_bar
from data_gen.io.share import is_lead
from dpt.config.recipe import Recipe
from dpt.evaluation.scoring import TaskSet, curve_episodes
from dpt.model.card import write_model_card
from dpt.model.checkpoint import player, save_checkpoint
from dpt.model.folder import RESUME, read_record
from dpt.reporting.tracking import Tracker
from dpt.runtime import distributed
from dpt.runtime.devices import choose_device, describe_device, deterministic
from dpt.runtime.interruption import Interruption
from dpt.runtime.resume import restore_state, save_state
from dpt.training.gradients import Gradients
from dpt.training.objective import Loss, Objective
from dpt.training.optimizers import make_optimizers, set_rates


def optimise(
    objective: Objective,
    recipe: Recipe,
    out: Path,
    record: Mapping[str, Any],
    earlier: Mapping[str, Any] | None = None,
) -> None:
    """Train into `out`, from its last saved step.

    `record` is stored as the recipe, and `earlier` as the cost of the starting checkpoint.
    """
    settings, section, learner = objective.settings, objective.section, objective.learner
    device = choose_device(recipe.device)
    torch.nn.Module.to(learner, device)
    optimizers = make_optimizers(learner, settings)
    progress: dict[str, Any] = {"step": 0, "tokens": 0, "seconds": 0.0}
    if (out / RESUME).exists():
        progress = restore_state(out, learner, optimizers)
    progress["device"] = describe_device(device)
    progress |= {"start": earlier} if earlier else {}
    saved = start = progress["step"]
    save_every = (
        math.ceil(settings.save_every / objective.resumes_every) * objective.resumes_every
    )

    with (
        deterministic(),
        Tracker(out, section, record, start) if is_lead() else nullcontext() as tracker,
        progress_bar("Training", settings.steps, "step", done=start) as bar,
    ):
        gradients = Gradients(objective, device, start)
        with Interruption() as interruption:
            # The last pass only vouches for the final weights.
            for step in range(start, settings.steps + 1):
                began, is_last = time.perf_counter(), step == settings.steps
                logs, validates = (
                    step > 0 and (step % every == 0 or is_last)
                    for every in (settings.log_every, settings.validate_every)
                )
                resumable = step % objective.resumes_every == 0 or is_last
                try:
                    loss = gradients(step)
                    norm = torch.nn.utils.clip_grad_norm_(learner.parameters(), 1.0)
                    tokens, stops = distributed.total(loss.tokens, interruption.asked)
                    saves = resumable and (stops or validates or step % save_every == 0)
                    # Reading a number makes the host wait for a GPU, so it is done seldom.
                    if (device.type == "cpu" or logs or saves) and not norm.isfinite():
                        raise FloatingPointError
                except FloatingPointError:
                    raise InputError(
                        f"the loss became NaN at step {step}; {out} keeps the checkpoint of "
                        f"step {saved}. Try a lower {section}.muon_rate and {section}.adam_rate"
                    ) from None
                progress["seconds"] += time.perf_counter() - began

                if saves and tracker:
                    save_state(out, learner, optimizers, progress)
                    save_checkpoint(objective.model, out, record, progress)
                    write_model_card(read_record(out))
                    saved = step
                if saves and stops:
                    distributed.wait()
                    raise KeyboardInterrupt
                if logs:
                    _log(tracker, loss, norm, progress)
                if validates and tracker:
                    with interruption.at_once():
                        metrics = _validate(objective, recipe, tracker, step)
                    bar.set_postfix(metrics, refresh=False)
                if not is_last:
                    began = time.perf_counter()
                    set_rates(optimizers, step, settings.steps)
                    for optimizer in optimizers:
                        optimizer.step()
                    progress["step"] += 1
                    progress["tokens"] += int(tokens)
                    progress["seconds"] += time.perf_counter() - began
                    bar.update()
    if is_lead():
        (out / RESUME).unlink()


def _log(
    tracker: Tracker | None, loss: Loss, norm: torch.Tensor, progress: Mapping[str, Any]
) -> None:
    """Every process adds its part of the loss, and only the lead has a tracker."""
    parts = {"loss": loss.value, **loss.parts}
    metrics = dict(
        zip(parts, distributed.total(*(p.item() for p in parts.values())), strict=True)
    )
    metrics |= {"gradient_norm": norm.item(), "tokens": progress["tokens"]}
    if tracker:
        tracker.log(progress["step"], {f"train/{name}": x for name, x in metrics.items()})


@torch.no_grad()
def _validate(
    objective: Objective, recipe: Recipe, tracker: Tracker, step: int
) -> dict[str, float]:
    """Log the loss on held-out histories and the regret on validation tasks."""
    problem, tasks = recipe.eval_problem, objective.settings.validation_tasks
    imitates = objective.section == "train"
    task_set = TaskSet(
        recipe.task, problem, recipe.seed, "validation", tasks, measures_kl=imitates
    )
    scores = task_set.score(player(objective.model))
    measured: dict[str, Any] = {
        "loss": objective.validation_loss(),
        "regret": scores.regret,
        "return": scores.returns,
        "kl": scores.kl,
    }
    metrics = {n: float(np.mean(x)) for n, x in measured.items() if np.isfinite(x).all()}
    tracker.log(step, {f"validation/{name}": mean for name, mean in metrics.items()})
    if "regret" in metrics:
        curves = {"dpt": scores.curve.mean(axis=0)}
        tracker.log_curves(step, "validation/regret_curve", curve_episodes(problem), curves)
    return metrics
