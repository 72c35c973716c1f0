"""Pretraining: minimise the cross-entropy of a*, given a query, a context and ξ."""

import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from baselines.errors import InputError
from data_gen.dataset import Examples, load_examples
from data_gen.progress import progress_bar
from data_gen.seeding import stream
from dpt.config.recipe import Recipe
from dpt.evaluation.scoring import Arena, curve_episodes
from dpt.model.agent import ModelAgent
from dpt.model.checkpoint import new_model, save_checkpoint
from dpt.model.folder import RESUME
from dpt.model.inputs import one_hot
from dpt.model.network import DecisionPretrainedTransformer
from dpt.model.tensors import choose_device
from dpt.tracking import Tracker
from dpt.training.batches import Batch, draw_batch
from dpt.training.optimizers import make_optimizers, set_rates
from dpt.training.resume import restore_state, save_state

VALIDATION_BATCHES = 32


def pretrain(recipe: Recipe, data: Path, out: Path, record: Mapping[str, Any]) -> None:
    """Train into `out`, from its last saved step. `record` is stored as the recipe."""
    settings, device = recipe.train, choose_device(recipe.device)
    model = new_model(recipe)
    torch.nn.Module.to(model, device)
    optimizers = make_optimizers(model, settings)
    progress: dict[str, Any] = {"step": 0, "tokens": 0, "seconds": 0.0}
    if (out / RESUME).exists():
        progress = restore_state(out, model, optimizers)
    on_gpu = device.type == "cuda"
    threads = f"{torch.get_num_threads()} CPU threads"
    progress["device"] = torch.cuda.get_device_name(device) if on_gpu else threads
    training, validation = (load_examples(data, split) for split in ("train", "validation"))

    def save() -> None:
        save_state(out, model, optimizers, progress)
        save_checkpoint(model, out, record, progress)

    def is_due(interval: int) -> bool:
        return progress["step"] % interval == 0 or progress["step"] == settings.steps

    save()
    saved = start = progress["step"]
    with (
        _deterministic(),
        Tracker(out, "train", record, resumed_step=start) as tracker,
        progress_bar("Training", settings.steps, "step", done=start) as bar,
    ):
        batch = _training_batch(recipe, training, model, start)
        loss = batch_loss(model, batch)
        for step in range(start, settings.steps):
            began = time.perf_counter()
            model.zero_grad()
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            set_rates(optimizers, step, settings.steps)
            for optimizer in optimizers:
                optimizer.step()
            progress["step"] += 1
            progress["tokens"] += batch.tokens()

            # The next loss vouches for the new weights before they can be saved.
            batch = _training_batch(recipe, training, model, step + 1)
            loss = batch_loss(model, batch)
            if not math.isfinite(loss.item()):
                raise InputError(
                    f"the loss became NaN at step {step + 1}; {out} keeps the checkpoint "
                    f"of step {saved}. Try a lower train.muon_rate and train.adam_rate"
                )
            progress["seconds"] += time.perf_counter() - began

            if is_due(settings.log_every):
                metrics = {"train/loss": loss.item(), "train/gradient_norm": norm.item()}
                tracker.log(step + 1, metrics | {"train/tokens": progress["tokens"]})
            if is_due(settings.validate_every):
                metrics = _validate(recipe, validation, model, tracker, step + 1)
                shown = {key.replace("validation/", ""): x for key, x in metrics.items()}
                bar.set_postfix(shown, refresh=False)
            if is_due(settings.save_every):
                save()
                saved = step + 1
            bar.update()
    (out / RESUME).unlink()


def batch_loss(model: DecisionPretrainedTransformer, batch: Batch) -> torch.Tensor:
    """Cross-entropy or, in predicting rewards, the squared error of the action taken."""
    outputs = model(batch.context, batch.queries)
    if model.settings.predicts == "reward":
        taken = one_hot(batch.queries.actions, outputs.shape[-1])
        return (taken * (outputs - batch.targets) ** 2).sum(dim=-1).mean()
    return -(batch.targets * outputs.log_softmax(dim=-1)).sum(dim=-1).mean()


def _training_batch(
    recipe: Recipe, data: Examples, model: DecisionPretrainedTransformer, step: int
) -> Batch:
    rng = stream(recipe.seed, "train", "batch", step)
    return draw_batch(data, model, recipe.train.batch_size, recipe.train.contexts, rng)


@torch.no_grad()
def _validate(
    recipe: Recipe,
    data: Examples,
    model: DecisionPretrainedTransformer,
    tracker: Tracker,
    step: int,
) -> dict[str, float]:
    """Log the loss on held-out histories and the regret on validation tasks."""
    settings, problem = recipe.train, recipe.eval_problem
    rng = stream(recipe.seed, "validation", "batch")
    batches = (
        draw_batch(data, model, settings.batch_size, settings.contexts, rng)
        for _ in range(VALIDATION_BATCHES)
    )
    loss = np.mean([batch_loss(model, batch).item() for batch in batches])
    arena = Arena(recipe.task, problem, recipe.seed, "validation", settings.validation_tasks)
    scores = arena.score(partial(ModelAgent, model))
    measured: dict[str, Any] = {
        "loss": loss,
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


@contextmanager
def _deterministic() -> Iterator[None]:
    """Forbid kernels that add in a varying order, so that a resumed run is exact."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    flags: Any = torch.utils.deterministic
    before = torch.are_deterministic_algorithms_enabled(), flags.fill_uninitialized_memory
    torch.use_deterministic_algorithms(True)
    flags.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before[0])
        flags.fill_uninitialized_memory = before[1]
