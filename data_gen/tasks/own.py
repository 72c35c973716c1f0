"""The user's own family: a function that samples arms' means, or whole MDPs."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from baselines.errors import InputError
from baselines.options import options
from baselines.planning import MDPs
from baselines.protocol import Problem, Spaces
from data_gen.io.own_code import blaming, fingerprint, resolve
from data_gen.tasks.base import Facts, Noise
from data_gen.tasks.checked import as_mdps, check_rewards
from data_gen.tasks.splits import ANY_TASK, Pool, Rule, SplitFamily, Stored, digest
from data_gen.tasks.tabular import TabularTasks, nominal_range

# Unlike any likely number of arms or states, so that a misplaced axis shows.
PROBE_TASKS = 509
HORIZON = 20
# A survey of so many tasks meets a repeat among ten million. Large tasks get a shorter one.
SURVEY_TASKS, SURVEY_VALUES = 16 * PROBE_TASKS, 4_000_000
# Values are hashed in steps of about a millionth. No round number lies between two steps.
STEPS_PER_UNIT = 1e6 / math.sqrt(2)


@options
class OwnFamily(SplitFamily):
    """Calls `function(count, rng, **arguments)`."""

    family: str
    # Rewards are 0 or 1, or Gaussian with this standard deviation.
    noise: Literal["bernoulli"] | Noise = "bernoulli"
    horizon: PositiveInt | None = None
    arguments: Annotated[dict[str, Any], Field(default_factory=dict)]

    @property
    def defaults(self) -> str:
        return self.general_defaults()

    def problem(self, episodes: int | None = None) -> Problem:
        rewards, binary = self._probe.rewards, self.noise == "bernoulli"
        spaces = Spaces(rewards.shape[1:2], rewards.shape[2], self._horizon(self._probe))
        steps = spaces.period * (episodes or (100 if spaces.is_bandit else 50))
        low, high = (0.0, 1.0) if binary else nominal_range(rewards)
        return Problem(spaces, steps, None, high, binary, low)

    def sample(self, count: int, rng: np.random.Generator) -> TabularTasks:
        mdps, usual = self._call(count, rng), self._probe.rewards.shape[1:]
        if mdps.rewards.shape[1:] != usual:
            raise InputError(
                f"{self.family} must always give the same numbers of states and actions, "
                f"and gave {usual} and then {mdps.rewards.shape[1:]}"
            )
        return TabularTasks(mdps, self._horizon(mdps), self.noise)

    def facts(self) -> Facts:
        return super().facts() | Facts(fingerprint=fingerprint(*self._probe))

    @cached_property
    def pool(self) -> Pool | None:
        contents = [
            hash(each.transitions.tobytes() + each.rewards.tobytes()) for each in self.survey()
        ]
        if len(set(contents)) == len(contents):
            return None
        # In this unit, the rewards' origin and scale change no task's split.
        rewards = self._probe.rewards
        unit = (0.0, 1.0) if self.noise == "bernoulli" else nominal_range(rewards, digits=12)
        hashing = {"shape": list(rewards.shape[1:]), "range": list(unit)}
        return Pool.of(hashing, (self.key(each, hashing) for each in self.survey()))

    def draws(self, count: int, rng: np.random.Generator) -> Iterator[MDPs]:
        while True:
            batch = self.sample(max(count, PROBE_TASKS), rng).mdps
            # Copies, so that one task does not keep its whole batch in memory.
            yield from (MDPs(p.copy(), r.copy()) for p, r in zip(*batch, strict=True))

    def survey(self) -> Iterator[MDPs]:
        affordable = SURVEY_VALUES // self._probe.transitions[0].size
        # More than one call, since a function may repeat itself only from call to call.
        count = min(max(affordable, 2 * PROBE_TASKS), SURVEY_TASKS)
        return islice(self.draws(PROBE_TASKS, np.random.default_rng(0)), count)

    def key(self, drawn: MDPs, rule: Rule) -> int:
        low, high = rule["range"]
        values = np.append(drawn.transitions, (drawn.rewards - low) / (high - low))
        # Adding zero removes the sign of a zero.
        return digest((np.rint(values * STEPS_PER_UNIT) + 0.0).tobytes())

    def build(self, drawn: list[MDPs]) -> TabularTasks:
        mdps = MDPs(*map(np.stack, zip(*drawn, strict=True)))
        return TabularTasks(mdps, self._horizon(mdps), self.noise)

    def rule_of(self, trained: Stored) -> Rule | None:
        facts = trained.get("facts", {})
        if "split" in facts:
            rule, shape = facts["split"], list(self._probe.rewards.shape[1:])
            return rule if rule and rule.get("shape") == shape else None
        # A record without a rule held nothing out.
        is_same = facts.get("fingerprint") == fingerprint(*self._probe)
        return ANY_TASK if is_same or trained["family"] == self.family else None

    def _horizon(self, mdps: MDPs) -> int:
        is_bandit = mdps.rewards.shape[1] == 1
        if is_bandit and (self.horizon or 1) > 1:
            raise InputError("a bandit has no task.horizon; eval.episodes sets its pulls")
        return self.horizon or (1 if is_bandit else HORIZON)

    @cached_property
    def _probe(self) -> MDPs:
        first, second = (self._call(PROBE_TASKS, np.random.default_rng(0)) for _ in range(2))
        if not all(map(np.array_equal, first, second)):
            raise InputError(
                f"{self.family} must draw only from the generator that it is given, "
                "or the agents would not meet the same tasks"
            )
        return first

    def _call(self, count: int, rng: np.random.Generator) -> MDPs:
        function = resolve(self.family)
        with blaming(self.family):
            returned = function(count, rng, **self.arguments)
        try:
            mdps = as_mdps(returned, count)
            check_rewards(mdps.rewards, self.noise == "bernoulli")
        except InputError as error:
            raise InputError(f"{self.family}, asked for {count} tasks: {error}") from None
        return mdps
