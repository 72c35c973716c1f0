"""`dpt record`."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from baselines.errors import InputError
from baselines.protocol import AgentFactory
from data_gen.io.jobs import JobFolder
from dpt.commands import capacity
from dpt.commands.arguments import command
from dpt.commands.checkpoints import Checkpoints, Models, load_models, read_checkpoints
from dpt.commands.claiming import claiming, refuse_sharing
from dpt.commands.evaluate import online_tasks, tuned_agents
from dpt.commands.unseen import unseen_by
from dpt.config.agents import AgentChoice
from dpt.config.reading import agent_label
from dpt.config.recipe import Recipe
from dpt.config.rivals import with_variant
from dpt.evaluation.agents import ReadyAgent
from dpt.evaluation.beliefs import require_beliefs
from dpt.evaluation.recording import record_task, require_within
from dpt.methods.registry import METHODS

if TYPE_CHECKING:
    from dpt.reporting.run import Run


@command
def record(
    recipe: Recipe,
    agent: str | None = None,
    model: Models = None,
    task: int = 0,
    out: str | Path | None = None,
    after: int | None = None,
) -> "Run":
    """Record the run that `evaluate` scores for one agent, or one model, on one test task.

    `agent` is a baseline's name, a label of the recipe's, or `module:Class`. With `after`, the
    result also shows the beliefs after so many steps. With `out`, it is written there.
    """
    refuse_sharing(recipe, "record")
    if (agent is None) == (model is None):
        raise InputError("record needs either an agent or a model: --agent NAME or --model DIR")
    require_within("task", task, recipe.eval.tasks - 1, f"eval.tasks is {recipe.eval.tasks:,}")
    if after is not None:
        steps = recipe.eval_problem.steps
        require_within("after", after, steps, f"the run has {steps:,} steps")
    recipe = _with_only(recipe, agent)
    records = read_checkpoints(recipe, model)
    if len(records) > 1:
        raise InputError("record takes one model; record each in a run of its own")
    recipe.task.check_installed()
    recipe = replace(recipe, task=unseen_by(records.values(), recipe.task))
    recipe = capacity.for_evaluation(recipe, [each.settings for each in records.values()])

    name, untuned = _untuned(recipe, records)
    if after is not None:
        require_beliefs(untuned(recipe.eval_problem, 1, np.random.default_rng(0)), name)
    checkpoints = [each.fingerprint for each in records.values()]
    identity = recipe.settings("eval") | {"checkpoints": checkpoints, "test_task": int(task)}

    from dpt.reporting.run import Run

    with claiming(recipe, Path(out), "record", identity) if out else nullcontext():
        build = untuned
        tuned = {}
        if not records:
            baseline = _tuned_baseline(recipe)
            build = baseline.build
            tuned = baseline.details(online_tasks(recipe)).get("tuned", {})
        recording = record_task(online_tasks(recipe), build, task)
        run = Run(recipe, name, int(task), recording, build, tuned, after)
        if out:
            run.write(Path(out))
    return run


def _with_only(recipe: Recipe, agent: str | None) -> Recipe:
    """Return the recipe with this baseline as the only one to evaluate, or with none."""
    if agent is None:
        return replace(recipe, eval=replace(recipe.eval, agents=()))
    if not isinstance(agent, str) or not agent.strip():
        raise InputError(f"agent must be a name, such as psrl or mine:Agent, not {agent!r}")
    label = agent_label(agent)
    if label not in recipe.agents:
        if label.lower() in METHODS or Path(label).is_dir():
            raise InputError(f"{label} is no baseline; give a checkpoint as --model, or model=")
        settings = with_variant(label, recipe.agent_settings)
        choice = AgentChoice.parse(label, settings, recipe.task.problem())
        recipe = replace(recipe, agents={**recipe.agents, label: choice})
    recipe.agents[label].check_fit(recipe.eval_problem, recipe.family)
    return replace(recipe, eval=replace(recipe.eval, agents=(label,)))


def _untuned(recipe: Recipe, records: Checkpoints) -> tuple[str, AgentFactory]:
    """Return the name of the model or the baseline, and its agent before any tuning."""
    if records:
        (model,) = load_models(recipe, records)
        return model.untuned.name, model.untuned.build
    (label,) = recipe.eval.agents
    return label, recipe.agents[label].candidates[0].build


def _tuned_baseline(recipe: Recipe) -> ReadyAgent:
    with TemporaryDirectory() as folder:
        jobs = JobFolder(Path(folder), recipe.workers)
        return tuned_agents(recipe, [], recipe.eval.agents, online_tasks(recipe), jobs)[0]
