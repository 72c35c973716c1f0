"""Checking a training on a network's own runs, before torch is imported."""

from dataclasses import asdict, replace

from baselines.errors import InputError
from dpt.config.changes import read_mix
from dpt.config.compatibility import require_fit
from dpt.config.families import task_settings
from dpt.config.recipe import Recipe
from dpt.config.settings import FinetuneSettings
from dpt.methods.protocol import Method, Plan


def plan_finetuning(recipe: Recipe, method: Method, schedule: FinetuneSettings) -> Plan:
    network = schedule.extend(method.network)
    if network.predicts:
        raise InputError(f"a model that predicts its {network.predicts} cannot be fine-tuned")
    own = recipe.eval_problem.spaces
    cases = read_mix(recipe)
    for family, task, problem in cases:
        require_fit(network, family, task, problem.spaces)
        task.check_installed()
        if not network.serves(own, recipe.task.exchangeable_actions, problem.spaces):
            raise InputError(f"one {network} cannot serve {own} and {problem.spaces}")
        if schedule.signal == "gaps" and not task.has_gaps:
            raise InputError(f"{family} has no known gaps; use finetune.signal=rewards")

    settings = recipe.settings()
    settings["finetune"] = asdict(schedule)
    settings["model"] = replace(method, network=network).settings()
    settings["start"] = None
    if schedule.mix and (outside := [case for case in cases if case.task.external]):
        # Their facts say which of their tasks it meets.
        settings["mixed"] = [task_settings(case.family, case.task) for case in outside]
    return Plan(schedule, settings, tuple(cases))
