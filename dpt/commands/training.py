"""From a method's plan to the training loop. Importing this imports torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from dpt.config.recipe import Recipe
from dpt.evaluation.scoring import TaskSet
from dpt.methods.protocol import Plan
from dpt.methods.registry import stored_method
from dpt.model.folder import schedule_section
from dpt.model.lineage import imitates_posterior
from dpt.runtime.devices import choose_device
from dpt.training.monitor import Monitor
from dpt.training.trainer import Setup, train


def run_training(
    setup: Setup,
    recipe: Recipe,
    plan: Plan,
    out: Path,
    earlier: Mapping[str, Any] | None = None,
) -> None:
    """`earlier` is the cost of the checkpoint that it starts from."""
    device = choose_device("cpu" if plan.on_one_core else recipe.device)
    validation = TaskSet(
        recipe.task,
        recipe.eval_problem,
        recipe.seed,
        "validation",
        plan.schedule.validation_tasks,
        measures_kl=imitates_posterior(plan.settings),
    )
    # Without an agent for single pulls, nothing is validated.
    agent = None if recipe.batching else stored_method(plan.settings["model"]).agent(setup.kept)
    section = schedule_section(plan.settings)
    monitor = Monitor(
        out, section, plan.schedule, validation, agent, device, plan.settings, earlier
    )
    with threadpool_limits(1 if plan.on_one_core else None):
        train(setup, plan.schedule, monitor, mixed=mixes_precision(plan, device))


def mixes_precision(plan: Plan, device: torch.device) -> bool:
    return plan.precision == "bfloat16" or (plan.precision == "auto" and device.type == "cuda")
