"""An explorer for batches on today's test. Nothing here imports torch."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from baselines.batched.beliefs import BROAD
from baselines.batched.posterior import best_under, best_under_generic
from baselines.batched.rules import Batch
from baselines.errors import InputError
from data_gen.io.tables import Columns, Tabular
from data_gen.seeding import stream
from dpt.agents.actions import listed, name_key, number_below, places
from dpt.agents.running_totals import RunningTotals
from dpt.model.finding import AB_TESTS, find_batch_explorer

PerArm = Float[np.ndarray, " arm"]
TRAINED_ARMS, MOST_ARMS, LEAST_RATE = 50, 200, 0.001
AIMS = {"reward": "the most reward during the test", "best": "the best arm at its end"}


class BatchPolicy:
    """What `Policy` returns for an explorer of batches: by default, the shipped one.

    `totals` is the test so far, as totals or rows. `traffic` is the pulls that remain, in
    batches of `batch` or in so many `batches`; by default, as in training. What is observed
    later is taken from it.
    """

    source, reason = "explorer", None

    def __init__(
        self,
        checkpoint: str | Path | None = None,
        *,
        totals: Tabular | None = None,
        actions: int | Sequence[str] | None = None,
        traffic: int | None = None,
        batch: int | None = None,
        batches: int | None = None,
        aim: str | None = None,
        columns: Columns | None = None,
        seed: int | None = None,
    ) -> None:
        if aim not in (None, *AIMS):
            raise InputError(f"aim cannot be {aim!r}: it is reward or best")
        given = AB_TESTS[aim or "reward"] if checkpoint is None else checkpoint
        explorer = find_batch_explorer(
            given, ", so it cannot split traffic; leave it out, and the shipped one answers"
        )
        if aim not in (None, explorer.aim):
            raise InputError(f"{given} was trained with task.aim={explorer.aim}, not {aim}")
        for name, value, least in (
            ("traffic", traffic, 0),
            ("batch", batch, 1),
            ("batches", batches, 1),
        ):
            if value is not None and not (
                isinstance(value, int | np.integer) and least <= value < 1e15
            ):
                raise InputError(
                    f"{name} cannot be {value!r}: it is a whole number from {least}"
                )
        if batch and batches:
            raise InputError("give batch, a batch's pulls, or batches, their number; not both")
        if (batch or batches) and traffic is None:
            raise InputError("batches need the traffic that remains, as in --traffic 50000")
        if not (batch or batches):
            batch, batches = (explorer.recipe["task"][key] for key in ("batch", "batches"))

        shown = (
            RunningTotals.empty([]) if totals is None else RunningTotals.read(totals, columns)
        )
        self.action_names = listed(shown.names if actions is None else actions)
        if not 2 <= (count := len(self.action_names)) <= MOST_ARMS:
            hint = "; list untried ones too, as in --actions=a,b,c" * (count < 2)
            raise InputError(f"a test needs 2 to {MOST_ARMS} arms, and this has {count}{hint}")
        self._places = places(self.action_names)
        if shown.is_binary and shown.sums.any():
            explorer = explorer.for_outcomes(True)
        self._explorer, self._columns = explorer, columns
        self._seen = RunningTotals.empty(self.action_names)
        self._seen.is_binary = explorer.prior.is_binary
        self._rng = np.random.default_rng() if seed is None else stream(seed, "policy")
        # Until the batch is over, its shares stand.
        self._shares: PerArm | None = None
        self._pulls_in_batch, self.traffic = 0, None
        self._add(shown)
        self.traffic, self.batch = (
            traffic,
            batch or max(math.ceil((traffic or 0) / (batches or 1)), 1),
        )

    def probabilities(self) -> PerArm:
        """Return each arm's share of the next batch."""
        if self.traffic is None:
            raise InputError("a split needs the traffic that remains, as in traffic=50000")
        if self._shares is None:
            totals, left = self._seen.totals(), np.array([max(self.traffic, 1.0)])
            belief, size = self._explorer.prior.belief(totals), np.minimum(self.batch, left)
            shares = self._explorer.shares(Batch(totals, belief, size, left, 0 * belief.mean))
            self._shares, self._pulls_in_batch = shares[:, 0], 0
        return self._shares.copy()

    def chance_best(self) -> PerArm:
        """Return each arm's posterior probability of being best, under the explorer's prior."""
        return best_under(self._explorer.prior, self._seen.totals())

    def act(self) -> int:
        return int(self.probabilities()[:-1].cumsum().searchsorted(self._rng.random(), "right"))

    def observe(self, action: int, reward: float) -> None:
        action = number_below(len(self.action_names), action, "action")
        if reward not in (0, 1):
            if not (isinstance(reward, float | int | np.number) and math.isfinite(reward)):
                raise InputError(f"the reward cannot be {reward!r}")
            self._turn_continuous()
        self._seen.add(action, 1, reward)
        self._spend(1)
        self._pulls_in_batch += 1
        if self._pulls_in_batch >= self.batch:
            self._shares = None

    def observe_totals(self, totals: Tabular) -> None:
        """Add one batch's own totals or rows, and begin the next batch."""
        self._add(RunningTotals.read(totals, self._columns))

    def advice(self) -> tuple[dict[str, PerArm], list[str]]:
        """Return the columns and the notes of `dpt act`."""
        totals, prior, count = self._seen.totals(), self._explorer.prior, len(self.action_names)
        columns = {} if self.traffic is None else {"explorer": self.probabilities()}
        columns |= {"chance_best": self.chance_best()}
        columns |= {"chance_best_flat": best_under_generic(totals)[:, 0]}
        notes = [f"Read {self._seen.trials.sum():,.0f} trials of {count} arms."]
        if self.traffic:
            notes.append(
                f"explorer is each arm's share of the next {min(self.batch, self.traffic):,} "
                f"of the {self.traffic:,} pulls that remain, for {AIMS[self._explorer.aim]}."
            )
        elif self.traffic is None:
            notes.append("For the next batch's split, give the pulls that remain: --traffic N.")
        else:
            notes.append("No traffic remains, so explorer marks the arm to keep.")
        origin = (
            "a broad prior" if prior in BROAD.values() else "the prior that it was trained on"
        )
        flat = "Beta(1, 1)" if prior.is_binary else "flat"
        notes += [
            f"chance_best is exact under {origin}, in which a test's arms tend to be alike. "
            f"chance_best_flat gives them independent {flat} priors."
            + " Both draw each standard deviation toward the pooled one, and widen it if it"
            " rests on few trials." * (not prior.is_binary)
        ]
        if count > TRAINED_ARMS:
            notes.append(f"The explorer was trained on up to {TRAINED_ARMS} arms.")
        rarer = min(self._seen.sums.sum(), (self._seen.trials - self._seen.sums).sum())
        if prior == BROAD[True] and rarer + 3 < LEAST_RATE * self._seen.trials.sum():
            covered = f"{LEAST_RATE:.1%} to {1 - LEAST_RATE:.1%}"
            notes.append(f"These rates lie outside the {covered} that the explorer covers.")
        if prior not in BROAD.values() and prior.is_far_from(totals):
            notes.append(
                "This test's outcomes are unlike those that the model learned from; "
                "without --model, a broad prior answers."
            )
        return columns, notes

    def _add(self, shown: RunningTotals) -> None:
        if unknown := [name for name in shown.names if name_key(name) not in self._places]:
            raise InputError(f"arm '{unknown[0]}' is not one of {', '.join(self.action_names)}")
        if not shown.is_binary:
            self._turn_continuous()
        for name, *more in zip(
            shown.names, shown.trials, shown.sums, shown.squares, strict=True
        ):
            self._seen.add(self._places[name_key(name)], *more)
        self._spend(int(shown.trials.sum()))
        self._shares = None

    def _spend(self, pulls: int) -> None:
        self.traffic = self.traffic and max(self.traffic - pulls, 0)

    def _turn_continuous(self) -> None:
        if self._seen.is_binary:
            self._explorer, self._seen.is_binary = self._explorer.for_outcomes(False), False
