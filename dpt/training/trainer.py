"""The loop that pretraining and fine-tuning share: it steps, logs, validates and saves."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from baselines.errors import InputError
from data_gen.progress import progress_bar
from dpt.config.recipe import Recipe
from dpt.config.settings import TrainSettings
from dpt.evaluation.scoring import Arena, curve_episodes
from dpt.model.card import write_model_card
from dpt.model.checkpoint import Model, player, save_checkpoint
from dpt.model.folder import RESUME, read_record
from dpt.model.tensors import choose_device, describe_device, deterministic
from dpt.tracking import Tracker
from dpt.training.optimizers import make_optimizers, set_rates
from dpt.training.resume import restore_state, save_state


class Loss(NamedTuple):
    value: torch.Tensor
    tokens: int
    # To log beside it.
    parts: dict[str, torch.Tensor]


class Objective(Protocol):
    # The recipe's section for it, and that section's settings.
    section: str
    settings: TrainSettings
    # The model, and whatever is trained or saved with it.
    learner: torch.nn.Module

    @property
    def model(self) -> Model: ...

    def loss(self, step: int) -> Loss:
        """At a step that is saved, this must depend only on the seed and the weights."""

    def validation_loss(self) -> float:
        """Return NaN if there is none."""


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

    def save() -> None:
        save_state(out, learner, optimizers, progress)
        save_checkpoint(objective.model, out, record, progress)
        write_model_card(read_record(out))

    def is_due(interval: int) -> bool:
        return progress["step"] % interval == 0 or progress["step"] == settings.steps

    save()
    saved = start = progress["step"]
    with (
        deterministic(),
        Tracker(out, section, record, resumed_step=start) as tracker,
        progress_bar("Training", settings.steps, "step", done=start) as bar,
    ):
        loss = objective.loss(start)
        for step in range(start, settings.steps):
            began = time.perf_counter()
            learner.zero_grad()
            loss.value.backward()
            norm = torch.nn.utils.clip_grad_norm_(learner.parameters(), 1.0)
            set_rates(optimizers, step, settings.steps)
            for optimizer in optimizers:
                optimizer.step()
            progress["step"] += 1
            progress["tokens"] += loss.tokens

            # The next loss vouches for the new weights before they can be saved.
            try:
                loss = objective.loss(step + 1)
                if not math.isfinite(loss.value.item()):
                    raise FloatingPointError
            except FloatingPointError:
                raise InputError(
                    f"the loss became NaN at step {step + 1}; {out} keeps the checkpoint of "
                    f"step {saved}. Try a lower {section}.muon_rate and {section}.adam_rate"
                ) from None
            progress["seconds"] += time.perf_counter() - began

            if is_due(settings.log_every):
                parts = {"loss": loss.value, "gradient_norm": norm, **loss.parts}
                metrics = {f"train/{name}": part.item() for name, part in parts.items()}
                tracker.log(step + 1, metrics | {"train/tokens": progress["tokens"]})
            if is_due(settings.validate_every):
                metrics = _validate(objective, recipe, tracker, step + 1)
                shown = {key.replace("validation/", ""): x for key, x in metrics.items()}
                bar.set_postfix(shown, refresh=False)
            if is_due(settings.save_every):
                save()
                saved = step + 1
            bar.update()
    (out / RESUME).unlink()


@torch.no_grad()
def _validate(
    objective: Objective, recipe: Recipe, tracker: Tracker, step: int
) -> dict[str, float]:
    """Log the loss on held-out histories and the regret on validation tasks."""
    problem, tasks = recipe.eval_problem, objective.settings.validation_tasks
    imitates = objective.section == "train"
    arena = Arena(recipe.task, problem, recipe.seed, "validation", tasks, measures_kl=imitates)
    scores = arena.score(player(objective.model))
    measured: dict[str, Any] = {
        "loss": objective.validation_loss(),
        "regret": scores.regret,
        "return": scores.returns,
        "kl": scores.kl,
    }
    metrics = {
        f"validation/{name}": float(np.mean(values))
        for name, values in measured.items()
        if np.isfinite(values).all()
    }
    tracker.log(step, metrics)
    if "validation/regret" in metrics:
        curves = {"dpt": scores.curve.mean(axis=0)}
        tracker.log_curves(step, "validation/regret_curve", curve_episodes(problem), curves)
    return metrics
