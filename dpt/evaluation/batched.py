"""Tuning and scoring agents that decide in batches."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from baselines.batched.beliefs import PerTask, Prior, generic_belief
from baselines.batched.rules import FITTED, Agent
from data_gen.batch_rollout import CURVE, Played, play_batches
from data_gen.io.jobs import JobFolder
from data_gen.io.storage import CODE_VERSION
from data_gen.seeding import stream
from data_gen.tasks.ab_tests import ABTests
from dpt.config.agents import AgentChoice
from dpt.config.batching import Batching
from dpt.evaluation.results import Entry
from dpt.evaluation.scoring import Scores
from dpt.evaluation.search import Values, rounds, search
from dpt.evaluation.statistics import FRESH
from dpt.evaluation.tuning import Record, record_of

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

    def protocol(self, prior: Prior) -> dict[str, Any]:
        """Describe the runs, as results record them, and how well the prior fits the tests."""
        from dpt.evaluation.predictive import predictive_check

        pulls = round(self.pulls.mean())
        return {
            "episodes": pulls,
            "steps": pulls,
            "epsilons": (0.0,),
            "curve_episodes": np.ceil(CURVE * pulls).astype(int).tolist(),
            "batches": {
                "own_traffic": not self.episodes,
                "repeats": self.repeats,
                "prior": prior._asdict(),
                "check": predictive_check(prior, self.tests),
            },
        }

    def play(self, agent: Agent) -> Played:
        """Return each test's mean over its runs."""
        blocks = list(self._blocks())
        played = []
        for number, tests in enumerate(blocks):
            pulls = self.pulls[tests]
            rng = stream(self.seed, *self.purpose, self.replays, number)
            group = self.tests.group(tests)
            batch = self.batching.size(pulls)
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
        arms = self.tests.arms
        rng = stream(self.seed, *self.purpose, "sample", part)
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


class Entrant(NamedTuple):
    name: str
    # As in its `Entry`, less what tuning will find.
    definition: dict[str, Any]
    details: dict[str, Any]
    # Tunes it, if it has open options, and returns what `score` does.
    job: Callable[[BatchSet], bytes]


def rule_entrant(choice: AgentChoice, prior: Prior, validation: BatchSet) -> Entrant:
    generic = "Beta(1, 1)" if prior.is_binary else "flat"
    return Entrant(
        choice.label,
        choice.settings() | {"tuning_tasks": validation.runs if choice.open else 0},
        {"prior": "fitted" if choice.kind.endswith(FITTED) else generic},
        partial(_tune_and_score, choice, prior, validation),
    )


def _rule_agent(choice: AgentChoice, prior: Prior, values: Values) -> Agent:
    rule: Any = choice.make(values)
    return Agent(prior.belief if choice.kind.endswith(FITTED) else generic_belief, rule.shares)


def _tune_and_score(
    choice: AgentChoice, prior: Prior, validation: BatchSet, test: BatchSet
) -> bytes:
    """A rule is tuned apart for each score that it is given, unless the aim is neither."""
    make = partial(_rule_agent, choice, prior)
    if not choice.open:
        return score(make({}), test)
    tuning = replace(validation, replays=test.replays and test.batching.aim == "reward")
    parts = [tuning.sampled(runs, n) for n, runs in enumerate(rounds(tuning.runs))]

    def prepare(values: Values) -> Callable[[int], PerTask]:
        agent = make(values)
        return lambda part: parts[part].costs(agent)

    trials = search(choice.open, prepare, len(parts))
    return score(make(trials[0].values), test, record_of(trials, "validation_cost"))


def score(agent: Agent, test: BatchSet, record: Record | None = None) -> bytes:
    columns = {k: np.ascontiguousarray(v) for k, v in test.play(agent)._asdict().items()}
    text = np.frombuffer(json.dumps(record or {}).encode(), np.uint8)
    return safetensors.numpy.save(columns | {"record": text})


def score_all(
    entrants: Sequence[Entrant], test: BatchSet, replays: bool, jobs: JobFolder
) -> list[Entry]:
    """If it `replays`, each is scored a second time, on real outcomes, for its gain."""
    sets = [test, replace(test, replays=True)] if replays else [test]
    due = {
        f"agent-{number}-score-{index}": partial(entrant.job, each)
        for number, entrant in enumerate(entrants)
        for index, each in enumerate(sets)
    }
    jobs.run(due, "Tuning and scoring")
    finished = (safetensors.numpy.load(jobs.read(name)) for name in due)
    entries = []
    count = len(test.tests.arms)
    cluster = test.tests.cluster
    unmeasured = np.full((count, len(CURVE)), np.nan)
    for name, definition, details, _ in entrants:
        own = next(finished)
        details = details | {"updates": "every batch", "code_version": CODE_VERSION}
        details |= json.loads(own["record"].tobytes())
        more = {key: own[key] for key in ("simple_regret", "picks_best")}
        if replays:
            replayed = next(finished)
            record = json.loads(replayed["record"].tobytes())
            more["gain"] = replayed["gain"]
            details |= {f"{key}_for_gain": value for key, value in record.items()}
        scores = Scores(
            curve=own["curve"].T,
            returns=own["returns"],
            kl=unmeasured[:, 0],
            mistakes=own["mistakes"][:, None],
            episode_returns=unmeasured,
            cluster=np.full(count, FRESH) if cluster is None else cluster,
        )
        entries.append(Entry(name, test.seed, definition, details, scores, more))
    return entries
