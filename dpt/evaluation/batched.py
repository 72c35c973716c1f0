"""Tuning and scoring agents that decide in batches."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import safetensors.numpy

from baselines.batched.beliefs import PerTask, Prior, generic_belief
from baselines.batched.rules import FITTED, Agent
from data_gen.batch_rollout import CURVE, Played, play_batches
from data_gen.io.jobs import JobFolder
from data_gen.seeding import stream
from data_gen.tasks.ab_tests import ABTests
from dpt.config.agents import AgentChoice
from dpt.config.batching import Batching
from dpt.evaluation.results import Entry
from dpt.evaluation.scoring import Scores
from dpt.evaluation.search import Values, rounds, search
from dpt.evaluation.statistics import FRESH

# The arms that are played at once. Changing it changes every result.
BLOCK_ARMS = 4000
# Tuning takes its tests' numbers of arms from these quantiles, so that its blocks are few.
QUANTILES = (0.125, 0.375, 0.625, 0.875)


@dataclass(frozen=True)
class BatchSet:
    """A fixed set of tests, and of luck within them, that any agent can be run on."""

    tests: ABTests
    batching: Batching
    # Of every run, or None for each test's own.
    episodes: int | None
    # At least so many runs, and as many of each test.
    runs: int
    seed: int
    purpose: tuple[str | int, ...]
    # Whether real outcomes are replayed, for as long as a test's smallest arm allows.
    replays: bool = False

    @property
    def repeats(self) -> int:
        return -(-self.runs // len(self.tests.arms))

    @property
    def pulls(self) -> PerTask:
        pulls = self.episodes + 0 * self.tests.traffic if self.episodes else self.tests.traffic
        return np.minimum(pulls, self.tests.smallest) if self.replays else pulls

    def play(self, agent: Agent) -> Played:
        """Return each test's mean over its runs."""
        blocks, played = list(self._blocks()), []
        for number, tests in enumerate(blocks):
            pulls, rng = (
                self.pulls[tests],
                stream(self.seed, *self.purpose, self.replays, number),
            )
            group, batch = self.tests.group(tests), self.batching.size(pulls)
            played.append(play_batches(group, agent, pulls, batch, self.replays, rng))
        order = np.argsort(np.concatenate(blocks), kind="stable")
        columns = (
            np.concatenate(each, axis=-1)[..., order] for each in zip(*played, strict=True)
        )
        return Played._make(
            c.reshape(*c.shape[:-1], -1, self.repeats).mean(-1) for c in columns
        )

    def costs(self, agent: Agent) -> PerTask:
        played = self.play(agent)
        if self.batching.aim == "best":
            return played.simple_regret
        return -played.gain if self.replays else played.curve[-1]

    def sampled(self, runs: int, part: int) -> "BatchSet":
        """Return one run each of so many of the tests."""
        arms, rng = self.tests.arms, stream(self.seed, *self.purpose, "sample", part)
        sizes = np.quantile(arms, QUANTILES, method="nearest")
        each = -(-runs // len(sizes))
        drawn = [np.resize(rng.permutation(np.flatnonzero(arms == n)), each) for n in sizes]
        tests = self.tests.take(np.concatenate(drawn))
        return replace(self, tests=tests, runs=1, purpose=(*self.purpose, part))

    def _blocks(self) -> Iterator[np.ndarray]:
        for tests in self.tests.alike():
            longest = np.argsort(-self.batching.count(self.pulls[tests]), kind="stable")
            runs = tests[longest].repeat(self.repeats)
            yield from np.array_split(
                runs, -(-len(runs) * self.tests.arms[runs[0]] // BLOCK_ARMS)
            )


def rule_agent(choice: AgentChoice, prior: Prior, values: Values) -> Agent:
    rule: Any = choice.make(values)
    return Agent(prior.belief if choice.kind.endswith(FITTED) else generic_belief, rule.shares)


def tuning_record(choice: AgentChoice, prior: Prior, validation: BatchSet) -> dict[str, Any]:
    parts = [validation.sampled(runs, n) for n, runs in enumerate(rounds(validation.runs))]

    def prepare(values: Values) -> Callable[[int], PerTask]:
        agent = rule_agent(choice, prior, values)
        return lambda part: parts[part].costs(agent)

    trials = search(choice.open, prepare, len(parts))
    tried = [
        each.values | {"validation_cost": each.cost, "tasks": each.tasks} for each in trials
    ]
    return {"tuned": trials[0].values, "candidates": tried}


def baseline_job(
    choice: AgentChoice, prior: Prior, validation: BatchSet, test: BatchSet
) -> bytes:
    """A baseline is tuned apart for each score that it is given, unless the aim is neither."""
    tuning = replace(validation, replays=test.replays and test.batching.aim == "reward")
    record = tuning_record(choice, prior, tuning) if choice.open else {}
    return scoring_job(rule_agent(choice, prior, record.get("tuned", {})), test, record)


def scoring_job(agent: Agent, test: BatchSet, record: Mapping[str, Any]) -> bytes:
    columns = {k: np.ascontiguousarray(v) for k, v in test.play(agent)._asdict().items()}
    text = np.frombuffer(json.dumps(record).encode(), np.uint8)
    return safetensors.numpy.save(columns | {"record": text})


def score_all(
    agents: Mapping[str, tuple[Callable[[BatchSet], bytes], dict[str, Any], dict[str, Any]]],
    test: BatchSet,
    replays: bool,
    jobs: JobFolder,
) -> list[Entry]:
    """Each agent comes as its job, its definition and its details."""
    sets = [test, *[replace(test, replays=True)] * replays]
    due = {
        f"agent-{number}-score-{score}": partial(job, each)
        for number, (job, _, _) in enumerate(agents.values())
        for score, each in enumerate(sets)
    }
    jobs.run(due, "Tuning and scoring")
    finished, entries = (safetensors.numpy.load(jobs.read(name)) for name in due), []
    count, cluster = len(test.tests.arms), test.tests.cluster
    for name, (_, definition, details) in agents.items():
        own = next(finished)
        details = details | json.loads(own["record"].tobytes())
        more = {key: own[key] for key in ("simple_regret", "picks_best")}
        if replays:
            replayed = next(finished)
            record, more["gain"] = json.loads(replayed["record"].tobytes()), replayed["gain"]
            details |= {f"{key}_for_gain": value for key, value in record.items()}
        unmeasured = np.full((count, len(CURVE)), np.nan)
        scores = Scores(
            *(own["curve"].T, own["returns"], unmeasured[:, 0], own["mistakes"][:, None]),
            *(unmeasured, np.full(count, FRESH) if cluster is None else cluster),
        )
        entries.append(Entry(name, test.seed, definition, details, scores, more))
    return entries
