"""Fitting work into this machine's memory before it starts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import psutil

from baselines.errors import InputError
from baselines.protocol import Baseline, Problem
from data_gen.datasets.writing import SHARD_TASKS
from data_gen.demonstrations import Demonstrator
from data_gen.history import History
from data_gen.tasks.base import Tasks
from dpt.config.agents import sample_agent
from dpt.config.recipe import Recipe
from dpt.config.settings import ModelSettings
from dpt.evaluation.scoring import BLOCK_TASKS
from dpt.runtime import distributed

# A step makes about as much again as is kept: a posterior draw, or a copy to write.
HEADROOM = 2
# A worker's own libraries.
WORKER_BYTES = 250e6
# For cgroups v2 and v1: the controller, its limit and usage, and the prefix of its statistics.
CGROUPS = (
    ("", "memory.max", "memory.current", ""),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def free_memory() -> float:
    """This process's part of it, in bytes."""
    free = min([psutil.virtual_memory().available, *room_in_cgroups()])
    return free / distributed.on_this_machine().count


def room_in_cgroups(root: Path = Path("/")) -> Iterator[int]:
    """Yield the bytes left under each limit that a container or a scheduler has set."""
    listing = root / "proc/self/cgroup"
    lines = (
        [line.split(":", 2) for line in listing.read_text().splitlines()]
        if listing.exists()
        else []
    )
    groups = {name: Path(group) for _, names, group in lines for name in names.split(",")}
    for controller, limit, usage, prefix in CGROUPS:
        group = groups.get(controller, Path("/"))
        # Any ancestor may hold the limit, and a container sees its own group as the top.
        for each in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controller / each.relative_to("/")
            # A group without a limit has no such files, or says "max".
            with suppress(OSError, ValueError):
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # The kernel gives up its cache of files on demand.
                cache = sum(
                    int(stats.get(f"{prefix}{k}_file", 0)) for k in ("active", "inactive")
                )
                yield max(room + cache, 0)


def require(needed: float, what: str, remedy: str) -> None:
    if needed > (free := free_memory()):
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free; {remedy}"
        )


def for_generation(recipe: Recipe) -> Recipe:
    """Return the recipe with as many workers as can each hold a shard."""
    problem, tasks = recipe.data_problem, min(recipe.data.tasks, SHARD_TASKS)
    history = problem.steps * held_bytes(History.blank(1, problem.spaces, 1))
    run = replace(problem, steps=problem.steps * (recipe.data.stride or 1))
    remedy = "lower data.episodes, or the size of the task"
    return _with_workers(recipe, recipe.data.collectors, run, tasks, 2 * history, remedy)


def for_evaluation(recipe: Recipe, model: ModelSettings | None) -> Recipe:
    """The same, for a block of test or validation tasks. The model runs in this process."""
    settings, problem = recipe.eval, recipe.eval_problem
    tunes = any(recipe.agents[label].open for label in settings.agents)
    tasks = min(max(settings.tasks, settings.tuning_tasks * tunes), BLOCK_TASKS)
    remedy = "lower eval.tasks and eval.tuning_tasks, the run's length or the task's size"
    if model:
        check_acting(recipe, model, settings.tasks, "eval.tasks")
    return _with_workers(recipe, settings.agents, problem, tasks, 0, remedy)


def check_acting(recipe: Recipe, model: ModelSettings, tasks: int, key: str) -> None:
    problem, tasks = recipe.eval_problem, min(tasks, BLOCK_TASKS)
    spaces, window = problem.spaces, recipe.eval.window or model.window
    tokens, tables = min(problem.steps, (window or problem.steps) * spaces.period), 0
    if model.kind == "dream":
        return
    if model.encoding != "transitions" or model.distinct:
        tokens = spaces.states * spaces.actions
    if model.encoding != "transitions":
        # The tally in double precision, and the features that are made of it.
        tables = 40 * tokens * spaces.states
    caches = 2 * 4 * model.width * (model.context_layers + model.query_layers)
    needed = tasks * (tables + caches * (tokens + spaces.period))
    require(needed, f"the model on {tasks} tasks at once", f"lower {key}, or the run's length")


def check_learning(recipe: Recipe, baseline: Baseline) -> None:
    episode = recipe.task.problem(1)
    agent = sample_agent(baseline, replace(episode, steps=recipe.learn.steps + episode.steps))
    # Resuming reads the checkpoint before it fills the agent.
    require(2 * held_bytes(agent), recipe.learn.agent, "lower its replay, or learn.steps")


def held_bytes(thing: object, seen: set[int] | None = None) -> int:
    """Count the arrays and tensors in `thing`, its lists and our own objects within it."""
    seen = set() if seen is None else seen
    if id(thing) in seen:
        return 0
    seen.add(id(thing))
    if isinstance(size := getattr(thing, "nbytes", None), int):
        return size
    is_ours = type(thing).__module__.startswith(("baselines.", "data_gen."))
    attributes = getattr(thing, "__dict__", {}) if is_ours else {}
    public = [part for name, part in attributes.items() if not name.startswith("_")]
    return sum(
        held_bytes(p, seen) for p in (thing if isinstance(thing, list | tuple) else public)
    )


def _with_workers(
    recipe: Recipe, labels: Iterable[str], problem: Problem, tasks: int, extra: int, remedy: str
) -> Recipe:
    rng, each = np.random.default_rng(0), extra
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
    workers = min(wanted, free_memory() // (needed + WORKER_BYTES))
    return replace(recipe, workers=max(int(workers), 1))


def _per_task(build: Callable[[int], object]) -> int:
    """The difference leaves out tables that all tasks share."""
    return max(held_bytes(build(2)) - held_bytes(build(1)), 0)
