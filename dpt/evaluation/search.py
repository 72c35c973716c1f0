"""The one tuner: a joint search in which candidates race on common validation tasks."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from baselines.errors import InputError
from baselines.ranges import Range, Ranges

# Each round of a race keeps one candidate in so many, and plays so many times the tasks.
THINNING = 3
FEWEST_TASKS = 4
# The search ends once its steps are this fine: on a log scale, a factor of 1.35.
FINEST_STEP = 0.3
MOST_MOVES = 12
# In paired standard errors. Rare, ruinous runs can hide for a round, so the first is wide.
HOPELESS = 4
NOTICEABLE = 1.5

Values = dict[str, Any]
Costs = Float[np.ndarray, " task"]
# For each option: the distance along its range, or the index of its choice.
Point = tuple[float, ...]


class Trial(NamedTuple):
    values: Values
    # The mean over the tasks that it played before it was dropped.
    cost: float
    tasks: int


def rounds(tasks: int) -> list[int]:
    """Return how many more tasks each round of a race plays."""
    totals = [tasks // THINNING**2, tasks // THINNING]
    return np.diff([0, *(n for n in totals if n >= FEWEST_TASKS), tasks]).tolist()


def search(
    ranges: Ranges,
    prepare: Callable[[Values], Callable[[int], Costs]],
    round_count: int,
    prefers_first: bool = False,
) -> list[Trial]:
    """Return all that was tried, the best first.

    `prepare(values)(round)` gives the costs on that round's tasks. Values for which `prepare`
    raises `InputError` lie beyond what an option allows.

    A coarse grid is raced first. The winner then races its neighbours, beyond the ranges
    too, and the step is halved whenever it holds its place (Hooke and Jeeves 1961).

    With `prefers_first`, the grid's first point is a default that theory supports. It stays
    in to the end, and only a noticeably better point replaces it.
    """
    axes = list(ranges.values())
    race = _Race(ranges, prepare, round_count)
    numeric = {place: axis for place, axis in enumerate(axes) if isinstance(axis, Range)}
    levels = 5 if len(numeric) == 1 else 3
    steps = {place: axis.width / (levels - 1) for place, axis in numeric.items()}
    grid = [
        [steps[place] * n for n in range(levels)] if isinstance(a, Range) else range(len(a))
        for place, a in enumerate(axes)
    ]
    points = list(itertools.product(*grid))
    default = points[0] if prefers_first else None
    best = race.winner(points, holder=default)
    if default is not None and not race.is_behind(default, best, NOTICEABLE):
        best = default
    for _ in range(MOST_MOVES):
        if not steps:
            break
        neighbours = list(_neighbours(best, steps))
        moved = race.winner(neighbours, holder=best)
        if moved == best:
            # On a plateau, finer steps would only chase noise.
            if not any(race.is_behind(each, best, NOTICEABLE) for each in neighbours):
                break
            steps = {place: step / 2 for place, step in steps.items() if step > FINEST_STEP}
        best = moved
    return race.trials(best)


def _neighbours(point: Point, steps: dict[int, float]) -> Iterable[Point]:
    """Move one option or two, since two often make up for each other."""
    for signs in itertools.product((0, -1, 1), repeat=len(steps)):
        if 0 < np.count_nonzero(signs) <= 2:
            shift = dict(zip(steps, np.multiply(signs, list(steps.values())), strict=True))
            yield tuple(x + shift.get(place, 0) for place, x in enumerate(point))


class _Race:
    """Successive halving (Karnin et al. 2013), which never plays a candidate's tasks twice."""

    def __init__(
        self, ranges: Ranges, prepare: Callable[[Values], Callable[[int], Costs]], rounds: int
    ) -> None:
        self.ranges = ranges
        self.prepare = prepare
        self.rounds = rounds
        self.played: dict[tuple[Any, ...], list[Costs]] = {}

    def winner(self, points: Iterable[Point], holder: Point | None = None) -> Point:
        """A holder stays in to the end, and keeps its place in a tie."""
        held = [] if holder is None else [holder]
        distinct = {self._key(point): point for point in reversed([*held, *points])}
        field = [p for p in reversed(distinct.values()) if p != holder and self._is_allowed(p)]
        for played in range(1, self.rounds):
            field.sort(key=lambda point: self._costs(point, played).mean())
            leader = self._best([*held, *field], played)
            field = field[: max(math.ceil(len(field) / THINNING), 2)]
            field = [p for p in field if not self.is_behind(p, leader, HOPELESS)]
        return self._best([*held, *field], self.rounds)

    def trials(self, best: Point) -> list[Trial]:
        keys = sorted(self.played, key=lambda key: key != self._key(best))
        costs = [np.concatenate(self.played[key]) for key in keys]
        return [
            Trial(dict(zip(self.ranges, key, strict=True)), float(each.mean()), len(each))
            for key, each in zip(keys, costs, strict=True)
        ]

    def _best(self, points: Sequence[Point], rounds: int) -> Point:
        return min(points, key=lambda point: self._costs(point, rounds).mean())

    def is_behind(self, point: Point, leader: Point, errors: float) -> bool:
        """Compare on the tasks that both have played."""
        rounds = min(len(self.played.get(self._key(each), ())) for each in (point, leader))
        if not rounds:
            return False
        excess = self._costs(point, rounds) - self._costs(leader, rounds)
        return bool(excess.mean() > errors * excess.std(ddof=1) / math.sqrt(len(excess)))

    def _is_allowed(self, point: Point) -> bool:
        try:
            return bool(self.prepare(self._values(point)))
        except InputError:
            return False

    def _costs(self, point: Point, rounds: int) -> Costs:
        played = self.played.setdefault(self._key(point), [])
        while len(played) < rounds:
            played.append(self.prepare(self._values(point))(len(played)))
        return np.concatenate(played[:rounds])

    def _key(self, point: Point) -> tuple[Any, ...]:
        return tuple(
            axis.at(x) if isinstance(axis, Range) else axis[int(x)]
            for axis, x in zip(self.ranges.values(), point, strict=True)
        )

    def _values(self, point: Point) -> Values:
        return dict(zip(self.ranges, self._key(point), strict=True))
