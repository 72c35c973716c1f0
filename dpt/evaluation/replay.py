"""Replay (Li et al. 2011): an agent meets only the rows where the log chose as it does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import chdtrc

from baselines.errors import InputError
from baselines.protocol import Problem, Situation
from data_gen.io.own_code import fingerprint
from data_gen.io.tables import Tabular, read_table
from data_gen.seeding import stream
from data_gen.tasks.base import Family, Outcome, Tasks
from dpt.agents.logs import STEP, TASK, name_actions, number_actions, read_rewards
from dpt.evaluation.scoring import BLOCK_TASKS, TaskSet

# Standard deviations of spare rows, so that no run is likely to exhaust its share.
SPARE = 5
# Below this p-value, the arms' counts (by χ²) rule out a uniform log.
UNLIKELY = 1e-6
# With fewer clicks for each agent, or fewer runs, the runs' spread is mostly luck.
FEWEST_EVENTS, FEWEST_RUNS = 30, 5


class RandomLog(NamedTuple):
    actions: Int[np.ndarray, " row"]
    rewards: Float[np.ndarray, " row"]
    # Each run's first row, and the row after its last.
    runs: Int[np.ndarray, "run 2"]
    # What the runs are, in words.
    remark: str
    # By arm, and then by row, so that a search finds an arm's next row.
    keys: Int[np.ndarray, " row+1"]
    # If it is too thin to rank agents: the error that its rewards' noise alone would give.
    least_stderr: float | None

    def fingerprint(self) -> str:
        return fingerprint(self.actions, self.rewards, self.runs)


def read_random_log(
    log: Tabular, family: str, task: Family, problem: Problem, given: Sequence[str] | None
) -> RandomLog:
    """Each `task` gets one run. Without that column, the log is cut into runs."""
    spaces, arms, pulls = problem.spaces, problem.spaces.actions, problem.steps
    if not spaces.is_bandit or (spaces.action_features and not problem.hidden_features):
        raise InputError(f"replay needs a bandit without contexts, not {spaces}")
    facts = task.facts()
    table, known = read_table(log, STEP, TASK), facts.get("action_names")
    path = table.path
    if known and given and list(given) != known:
        raise InputError(f"{family} knows its arms by name: {', '.join(known)}")
    names = name_actions(table, arms, known or given, task.exchangeable_actions)
    actions, rewards = number_actions(table, names), read_rewards(table, family, facts)
    for found in (len(names), len(np.unique(actions))):
        if found != arms:
            raise InputError(f"{path} has {found} arms, and the recipe has {arms}")

    # A run consumes a negative binomial number of rows, whose spread is under arms·√pulls.
    needed = math.ceil(arms * (pulls + SPARE * math.sqrt(pulls) + 2 * SPARE))
    enough = f"a run of {pulls:,} pulls needs {needed:,}; lower eval.episodes"
    if "task" in table.columns and len(set(tasks := table.names("task"))) > 1:
        _, which, sizes = np.unique(tasks, return_inverse=True, return_counts=True)
        table.require(sizes[which] >= needed, "task", f"has too few rows: {enough}")
        order, edges = which.argsort(kind="stable"), np.append(0, sizes.cumsum())
        actions, rewards, what = actions[order], rewards[order], "one for each task in it"
    elif len(table) >= 2 * needed:
        edges = np.linspace(0, len(table), len(table) // needed + 1).astype(int)
        what = "all of one task"
    else:
        raise InputError(f"{path} has {len(table):,} rows, too few for two runs: {enough}")
    counts = np.bincount(actions)
    if chdtrc(arms - 1, arms * counts.var() / counts.mean()) < UNLIKELY:
        raise InputError(
            f"replay is biased unless the arms were chosen uniformly at random, and in {path} "
            f"they have between {counts.min():,} and {counts.max():,} rows"
        )
    remark = f"Replayed from a log of {len(table):,} rows. Its test tasks are runs, {what}."
    rows, runs, least = len(actions), len(edges) - 1, None
    events = (rows - np.unique(rewards, return_counts=True)[1].max()) * runs * pulls / rows
    if events < FEWEST_EVENTS or runs < FEWEST_RUNS:
        least = float(max(rewards.std() * math.sqrt(pulls / runs), problem.reward_span / runs))
        remark += (
            f" It ranks nothing, so agents are listed by name: each meets about {events:,.0f} "
            f"rewards that differ from the commonest in {runs:,} runs, and a ranking needs "
            f"{FEWEST_EVENTS} in {FEWEST_RUNS}."
        )
    keys = np.append(np.sort(actions * rows + np.arange(rows)), (arms + 1) * rows)
    return RandomLog(
        actions, rewards, np.column_stack([edges[:-1], edges[1:]]), remark, keys, least
    )


class _Replayed(Tasks):
    def __init__(self, log: RandomLog, runs: Int[np.ndarray, "run 2"], arms: int) -> None:
        self.features: Float[np.ndarray, "task action feature"] | None = None
        self.log, self.arms, (self.row, self.end) = log, arms, runs.T

    def __len__(self) -> int:
        return len(self.row)

    def reset(self, rng: np.random.Generator) -> None:
        pass

    def situation(self, step: int, active: Bool[np.ndarray, " task"]) -> Situation:
        return Situation(np.zeros(len(self), int), step, active, self.features)

    def step(self, action: Int[np.ndarray, " task"], rng: np.random.Generator) -> Outcome:
        base = action * len(self.log.actions)
        found = self.log.keys[np.searchsorted(self.log.keys, base + self.row)] - base
        if (found >= self.end).any():
            raise InputError(
                "a run found no row left for its arm, so the log is not in a uniformly random "
                "order; was it sorted?"
            )
        self.row = found + 1
        return np.zeros(len(self), int), self.log.rewards[found], np.zeros(len(self), bool)

    def gaps_at(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        return np.full((len(self), self.arms), np.nan)


@dataclass(frozen=True, kw_only=True)
class ReplayTaskSet(TaskSet):
    log: RandomLog

    def protocol(self) -> dict[str, Any]:
        # Another seed meets the same rows, so it must not merge as if it met new tasks.
        found = {"replay": self.log.remark, "log": self.log.fingerprint(), "seed": self.seed}
        floor = {"least_stderr": self.log.least_stderr} if self.log.least_stderr else {}
        return super().protocol() | found | floor

    def draw_block(self, block: int) -> tuple[Tasks, np.random.Generator, np.random.Generator]:
        runs = self.log.runs[block * BLOCK_TASKS :][:BLOCK_TASKS]
        agent_rng, world_rng = stream(self.seed, "replay", block).spawn(2)
        tasks = _Replayed(self.log, runs, self.problem.spaces.actions)
        # A linear bandit's arms have the same features in every task.
        simulated = self.family.sample(len(runs), world_rng)
        tasks.features = getattr(simulated, "action_features", None)
        return tasks, agent_rng, world_rng
