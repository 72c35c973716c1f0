"""Keeping test tasks out of training, where outside code draws them and may repeat itself."""

import copy
import hashlib
import json
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np

from data_gen.tasks.base import Facts, Family, Split, Tasks

# What makes one task: an environment's arguments, or an MDP's arrays.
Drawn = Any
# How a family's tasks are hashed, and which of them train, as its records keep it.
Rule = dict[str, Any]
# A family's name, options and facts, as a recipe stores them.
Stored = dict[str, Any]

SPLITS: tuple[Split, ...] = ("train",) * 7 + ("validation", "test", "test")
# Up to so many tasks are dealt out, since their hashes alone could leave a split empty.
FEW = 100
# The rule of a record that held nothing out, or does not say what.
ANY_TASK: Rule = {"any": True}


def digest(content: bytes) -> int:
    """Return a task's key, which is below 2⁶³ and has the last digit of its whole hash."""
    return int.from_bytes(hashlib.sha256(content).digest()) % (len(SPLITS) << 59)


@dataclass(frozen=True)
class Pool:
    """The different tasks that a survey of a family's draws found, by their keys."""

    hashing: Rule
    size: int
    dealt: dict[int, Split]
    # Whether few were found, and each of them twice, so that others are rare or absent.
    closed: bool
    # The rules by which a checkpoint's training tasks differed from this pool's.
    avoided: tuple[Rule, ...] = ()
    tested: tuple[Split, ...] = ("test",)
    # What to call a checkpoint whose training tasks cannot be avoided.
    met: str = ""

    @classmethod
    def of(cls, hashing: Rule, keys: Iterable[int]) -> Self:
        found = Counter(keys)
        if (size := len(found)) > FEW:
            return cls(hashing, size, {}, closed=False)
        test = max(round(0.2 * size), size > 1)
        validation = max(round(0.1 * size), size > 2)
        shares: list[Split] = ["train"] * (size - validation - test)
        shares += ["validation"] * validation
        shares += ["test"] * test
        # In this order, most tasks get the split that a larger pool would give them.
        order = sorted(found, key=lambda key: (key % len(SPLITS), key))
        dealt = dict(zip(order, shares, strict=True))
        return cls(hashing, size, dealt, closed=min(found.values()) > 1)

    def split_of(self, key: int) -> Split:
        return self.dealt.get(key) or SPLITS[key % len(SPLITS)]

    @property
    def rule(self) -> Rule:
        train = [f"{key:x}" for key, split in self.dealt.items() if split == "train"]
        return self.hashing | ({"train": train, "closed": self.closed} if train else {})

    @property
    def remark(self) -> str:
        if self.size == 1:
            text = "There is one task, so the test tasks are runs of it."
        elif self.closed:
            shares = Counter(self.dealt.values())
            text = (
                f"There are {self.size} different tasks: {shares['train']} for training, "
                f"{shares['validation']} for validation and {shares['test']} for testing."
            )
        else:
            text = (
                f"There are at least {self.size:,} different tasks, "
                "and about a fifth are kept for testing."
            )
        if self.avoided:
            text += " The checkpoint was trained on another split, which this test avoids."
        return text


class SplitFamily(Family):
    """A hash of what makes a task decides its split."""

    external: ClassVar[bool] = True

    @property
    @abstractmethod
    def pool(self) -> Pool | None:
        """None if tasks never repeat, so that independent draws are already unseen."""

    @abstractmethod
    def draws(self, count: int, rng: np.random.Generator) -> Iterator[Drawn]:
        """Yield tasks without end, of which `count` are wanted."""

    @abstractmethod
    def survey(self) -> Iterator[Drawn]:
        """Yield the draws that the pool is made from, the same every time."""

    @abstractmethod
    def key(self, drawn: Drawn, rule: Rule) -> int: ...

    @abstractmethod
    def build(self, drawn: list[Drawn]) -> Tasks: ...

    @abstractmethod
    def rule_of(self, trained: Stored) -> Rule | None:
        """Return a stored task's rule, or None if it shares no tasks with this family."""

    def sample_split(self, split: Split, count: int, rng: np.random.Generator) -> Tasks:
        if (pool := self.pool) is None or pool.size == 1:
            return self.sample(count, rng)
        drawn = self.draw_split(split, count, rng)
        tasks = self.build(drawn)
        tasks.cluster = np.array([self.key(each, pool.hashing) for each in drawn])
        return tasks

    def draw_split(self, split: Split, count: int, rng: np.random.Generator) -> list[Drawn]:
        pool = self.pool
        assert pool
        # Of two tasks, one trains and validates, and the other tests.
        split = "train" if (split, pool.size) == ("validation", 2) else split
        tried = islice(self.draws(count, rng), 10_000 + 50 * count)
        found = list(islice(self._within(pool, split, tried), count))
        # A split of rare tasks repeats those that turn up, and `cluster` shows it.
        found = found or list(self._within(pool, split, self.survey()))
        return [found[task % len(found)] for task in range(count)]

    def apart_from(self, trained: Sequence[Stored]) -> Self:
        """Return this family with test tasks that none of these trained on, if it has any."""
        if (pool := self.pool) is None:
            return self
        # A pool's own rule spares its test tasks, unless it is a single task.
        spares = pool.rule if pool.size > 1 else None
        ruled = [(r, each) for each in trained if (r := self.rule_of(each)) and r != spares]
        if pool.closed:
            ruled = [(r, t) for r, t in ruled if any(self._trains(r, d) for d in self.survey())]
        if not ruled:
            return self

        avoiding = replace(pool, avoided=tuple(rule for rule, _ in ruled))
        # What is for training here can test a model that was trained elsewhere.
        for each in (avoiding, replace(avoiding, tested=("test", "train"))):
            if any(True for _ in self._within(each, "test", self.survey())):
                return self._with(each)
        ours = self.facts()["fingerprint"]
        same = any(t.get("facts", {}).get("fingerprint") == ours for _, t in ruled)
        is_sure = (same and pool.closed) or all(rule.get("closed") for rule, _ in ruled)
        return self._with(replace(pool, met="memorised" if is_sure else "may have memorised"))

    def facts(self) -> Facts:
        facts = super().facts()
        if (pool := self.pool) is None:
            return facts | Facts(single_task=False, split=None)
        facts |= Facts(single_task=pool.size == 1, split=pool.rule, remark=pool.remark)
        if pool.avoided:
            facts["avoided"] = f"{digest(json.dumps(pool.avoided, default=repr).encode()):x}"
        return facts

    def _within(self, pool: Pool, split: Split, draws: Iterable[Drawn]) -> Iterator[Drawn]:
        wanted, avoided = (pool.tested, pool.avoided) if split == "test" else ((split,), ())
        for drawn in draws:
            belongs = pool.split_of(self.key(drawn, pool.hashing)) in wanted
            if belongs and not any(self._trains(rule, drawn) for rule in avoided):
                yield drawn

    def _trains(self, rule: Rule, drawn: Drawn) -> bool:
        """Whether a model that was trained under this rule may have met the task."""
        if rule == ANY_TASK:
            return True
        key = self.key(drawn, rule)
        by_hash = not rule.get("closed") and SPLITS[key % len(SPLITS)] == "train"
        return by_hash or f"{key:x}" in rule.get("train", ())

    def _with(self, pool: Pool) -> Self:
        family = copy.copy(self)
        # Where `cached_property` keeps it: it is no option, and the family is frozen.
        vars(family)["pool"] = pool
        return family
