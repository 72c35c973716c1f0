"""Playing a group of tests in batches. A batch is one draw for each arm, whatever its size."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from baselines.batched.beliefs import PerArm, PerTask, Totals, leaders
from baselines.batched.rules import Agent, Batch
from data_gen.tasks.ab_tests import Group

# The shares of a run at which its regret is noted.
CURVE = np.arange(1, 21) / 20
# Each arm's outcomes are totalled in advance in so many stretches.
STRETCHES = 16


class Played(NamedTuple):
    curve: Float[np.ndarray, "point task"]
    returns: PerTask
    # Pulls of arms that are not best.
    mistakes: PerTask
    # Of the arm that is picked at the end: its gap to the best, and whether there is none.
    simple_regret: PerTask
    picks_best: PerTask
    # Over an even split, if real outcomes are replayed.
    gain: PerTask


class Tape:
    """Each arm's running total at some counts, which are drawn before any agent acts.

    Totals in between are drawn given those. That changes no distribution, and lets all agents
    meet nearly the same luck.
    """

    def __init__(self, group: Group, pulls: PerTask, replays: bool, rng: np.random.Generator):
        means, self.variances, trials = group
        self.pulls = pulls
        self.rng = rng
        self.marks = np.ceil(pulls * np.linspace(0, 1, STRETCHES + 1)[:, None] ** 2)
        self.sums = np.zeros((STRETCHES + 1, *means.shape))
        for n, length in enumerate(np.diff(self.marks, axis=0)):
            if replays:
                left = (trials * means).round() - self.sums[n]
                drawn = self._part(left, trials - self.marks[n], length)
            elif self.variances is None:
                drawn = rng.binomial(length.astype(int), means)
            else:
                drawn = rng.normal(length * means, np.sqrt(length * self.variances))
            self.sums[n + 1] = self.sums[n] + drawn

    def read(self, seen: Totals, trials: PerArm) -> PerArm:
        """Return the totals after so many trials, for the first tasks."""
        arm, task = np.indices(trials.shape, sparse=True)
        stretch = (STRETCHES * np.sqrt(trials / self.pulls[task]) - 1e-9).astype(int)
        start = np.maximum(self.marks[stretch, task], seen.trials)
        before = np.where(start > seen.trials, self.sums[stretch, arm, task], seen.sums)
        total = self.sums[stretch + 1, arm, task]
        length = self.marks[stretch + 1, task]
        return before + self._part(total - before, length - start, trials - start)

    def _part(self, total: PerArm, length: PerArm, count: PerArm) -> PerArm:
        """Draw the sum of some outcomes, out of `length` that have this total."""
        if self.variances is None:
            return self.rng.hypergeometric(
                *(x.astype(int) for x in (total, length - total, count))
            )
        share = count / np.maximum(length, 1)
        variance = self.variances[:, : total.shape[1]] * count * (1 - share)
        return self.rng.normal(share * total, np.sqrt(variance))


def play_batches(
    group: Group,
    agent: Agent,
    pulls: PerTask,
    batch: PerTask,
    replays: bool,
    rng: np.random.Generator,
) -> Played:
    """The tasks with the most batches must come first. `batch` need not be whole.

    The observed means are the truth or, if it `replays`, the outcomes that gave them are drawn
    without replacement. Totals count expected outcomes given the past, which has less noise.
    """
    means = group.means
    noise = group.noise
    tasks = len(pulls)
    tape = Tape(group, pulls, replays, rng)
    (agent_rng,) = rng.spawn(1)
    gaps = means.max(axis=0) - means
    trials, sums, shares = np.zeros((3, *means.shape))
    curve = np.zeros((len(CURVE), tasks))
    gain = np.zeros(tasks)
    counts = np.ceil(pulls / batch - 1e-9)
    for number in range(int(counts[0])):
        on = np.s_[..., : (counts > number).sum()]
        done = np.minimum(np.round(number * batch[on]), pulls[on])
        end = np.minimum(np.round((number + 1) * batch[on]), pulls[on])
        size = end - done
        seen = Totals(trials[on], sums[on], None if noise is None else noise[on])
        shares[on] = agent.shares(
            Batch(seen, agent.believe(seen), size, pulls[on] - done, shares[on], agent_rng)
        )
        # Rounding at a random offset gives each arm its share on average.
        offset = rng.random(len(size))
        ends = np.minimum(np.floor(shares[on].cumsum(axis=0) * size + offset), size)
        ends[-1] = size
        given = np.diff(ends, axis=0, prepend=0)

        passed = ((CURVE[:, None] * pulls[on] - done) / size).clip(0, 1)
        curve[on] += passed * (given * gaps[on]).sum(axis=0)
        if replays:
            rest = (group.trials[on] * means[on] - seen.sums) / (group.trials[on] - seen.trials)
            gain[on] += ((shares[on] - 1 / len(means)) * size * rest).sum(axis=0)
        sums[on] = tape.read(seen, seen.trials + given)
        trials[on] += given
    pick = leaders(agent.believe(Totals(trials, sums, noise)).mean)
    is_best = gaps == 0
    return Played(
        curve=curve,
        returns=(trials * means).sum(axis=0),
        mistakes=trials.sum(axis=0, where=~is_best),
        simple_regret=(pick * gaps).sum(axis=0),
        picks_best=pick.sum(axis=0, where=is_best),
        gain=gain,
    )
