"""Fitting a recipe's work into this machine's memory before it starts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import joblib
import numpy as np

from baselines.protocol import Baseline, Problem
from data_gen.datasets.writing import SHARD_TASKS
from data_gen.demonstrations import Demonstrator
from data_gen.history import History
from data_gen.tasks.base import Tasks
from dpt.config.agents import sample_agent
from dpt.config.networks import Network
from dpt.config.recipe import Recipe
from dpt.evaluation.scoring import BLOCK_TASKS, curve_episodes
from dpt.runtime import distributed, memory
from dpt.runtime.memory import held_bytes, require

# A step makes about as much again as is kept: a posterior draw, or a copy to write.
HEADROOM = 2
# A worker's own libraries.
WORKER_BYTES = 250e6


def for_generation(recipe: Recipe) -> Recipe:
    """Return the recipe with as many workers as can each hold a shard."""
    problem = recipe.data_problem
    tasks = min(recipe.data.tasks, SHARD_TASKS)
    history = problem.steps * held_bytes(History.blank(1, problem.spaces, 1))
    run = replace(problem, steps=problem.steps * (recipe.data.stride or 1))
    remedy = "lower data.episodes, or the size of the task"
    return _with_workers(recipe, recipe.data.collectors, run, tasks, 2 * history, remedy)


def for_evaluation(recipe: Recipe, models: Sequence[Network]) -> Recipe:
    """The same, for a block of test or validation tasks. The models run in this process."""
    if recipe.batching:
        # Its blocks have a fixed, small size.
        return recipe
    settings = recipe.eval
    problem = recipe.eval_problem
    tunes = any(recipe.agents[label].open for label in settings.agents)
    tuning_tasks = settings.tuning_tasks if tunes else 0
    tasks = min(max(settings.tasks, tuning_tasks), BLOCK_TASKS)
    remedy = "lower eval.tasks and eval.tuning_tasks, the run's length or the task's size"
    for model in models:
        check_acting(recipe, model, settings.tasks, "eval.tasks")
    # Every row's two curves on every task are in memory at once, and copied for writing.
    curves = 16 * len(curve_episodes(problem)) * (len(settings.agents) + len(models))
    what = f"a table of {settings.tasks:,} tasks"
    require(HEADROOM * settings.tasks * curves, what, "lower eval.tasks")
    return _with_workers(recipe, settings.agents, problem, tasks, 0, remedy)


def check_acting(recipe: Recipe, model: Network, tasks: int, key: str) -> None:
    problem = recipe.eval_problem
    tasks = min(tasks, BLOCK_TASKS)
    steps = min(problem.steps, (recipe.eval.window or problem.steps) * problem.spaces.period)
    needed = tasks * model.acting_bytes(problem.spaces, steps)
    require(needed, f"the model on {tasks} tasks at once", f"lower {key}, or the run's length")


def check_contexts(recipe: Recipe) -> None:
    """An offline block holds its longest contexts whole."""
    spaces = recipe.eval_problem.spaces
    tasks = min(recipe.offline.tasks, BLOCK_TASKS)
    each = max(recipe.offline.sizes) * spaces.period * held_bytes(History.blank(1, spaces, 1))
    require(
        tasks * each, f"a batch of {tasks} contexts", "lower offline.sizes or offline.tasks"
    )


def check_learning(recipe: Recipe, baseline: Baseline) -> None:
    episode = recipe.task.problem(1)
    agent = sample_agent(baseline, replace(episode, steps=recipe.learn.steps + episode.steps))
    # Resuming reads the checkpoint before it fills the agent.
    require(2 * held_bytes(agent), recipe.learn.agent, "lower its replay, or learn.steps")


def _with_workers(
    recipe: Recipe, labels: Iterable[str], problem: Problem, tasks: int, extra: int, remedy: str
) -> Recipe:
    rng = np.random.default_rng(0)
    each = extra
    firsts = [recipe.agents[label].candidates[0] for label in labels]
    agents = [b for b in firsts if not isinstance(b, Demonstrator)]
    each += max((_per_task(partial(b.build, problem, rng=rng)) for b in agents), default=0)
    # First without the tasks, since even one of them may be too large to draw.
    require(HEADROOM * tasks * each, f"a batch of {tasks:,} tasks", remedy)

    def sampled(count: int) -> Tasks:
        drawn = recipe.task.sample(count, rng)
        drawn.reset(rng)
        drawn.gaps_at(drawn.situation(0, np.ones(count, bool)))
        return drawn

    needed = HEADROOM * tasks * (each + _per_task(sampled))
    require(needed, f"a batch of {tasks:,} tasks", remedy)
    wanted = recipe.workers or joblib.cpu_count() // distributed.on_this_machine().count
    workers = min(wanted, memory.free_memory() // (needed + WORKER_BYTES))
    return replace(recipe, workers=max(int(workers), 1))


def _per_task(build: Callable[[int], object]) -> int:
    """The difference leaves out tables that all tasks share."""
    return max(held_bytes(build(2)) - held_bytes(build(1)), 0)
