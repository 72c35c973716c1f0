"""A checkpoint that splits batches, ready to act. Using one needs no torch."""

from typing import NamedTuple, Self

from baselines.batched.beliefs import BROAD, Prior
from baselines.batched.rules import Agent, Rule
from baselines.errors import InputError
from dpt.methods.protocol import BatchMethod
from dpt.model.folder import CheckpointRecord


class BatchModel(NamedTuple):
    record: CheckpointRecord
    prior: Prior
    rule: Rule

    @classmethod
    def load(cls, record: CheckpointRecord) -> Self:
        assert isinstance(record.method, BatchMethod)
        return cls(record, Prior(**record.config["prior"]), record.method.rule(record))

    @property
    def aim(self) -> str:
        return self.record.recipe["task"]["aim"]

    def agent(self) -> Agent:
        return Agent(self.prior.belief, self.rule.shares)

    def for_outcomes(self, is_binary: bool) -> Self:
        """A broad prior has a twin for the other kind of outcome, and a fitted one has not."""
        if self.prior in BROAD.values():
            return self._replace(prior=BROAD[is_binary])
        if self.prior.is_binary != is_binary:
            kinds = {True: "successes and failures", False: "continuous outcomes"}
            cause = f"learned from {kinds[not is_binary]}, and these are {kinds[is_binary]}"
            raise InputError(f"this explorer {cause}; without --model, the shipped one answers")
        return self
