"""Training the explorer: it plays fresh tasks, and learns to predict them from its tallies."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from jaxtyping import Float

from baselines.protocol import Problem
from data_gen.seeding import stream
from data_gen.tasks.base import Family, Split, Tasks
from dpt.agents.explorer_agent import ExplorerAgent
from dpt.config.explorer import Schedule
from dpt.evaluation.scoring import TaskSet
from dpt.evaluation.statistics import standard_error
from dpt.model.explorer import Explorer
from dpt.model.tensors import tensor
from dpt.training.runs import READINGS, Batch, Runs, draw_bonuses, play, predicting
from dpt.training.trainer import Setup
from dpt.training.truth import Truth, TruthLoss

VALIDATION_BATCHES = 16
# Tuning moves the bonus by this factor, at most so often, while it gains so many errors.
BONUS_STEP, MOST_MOVES, NOTICEABLE = 2**0.5, 3, 1.0


@dataclass
class OwnRuns:
    model: Explorer
    family: Family
    problem: Problem
    schedule: Schedule
    seed: int

    def __post_init__(self) -> None:
        # Runs are not saved, so training can continue only between rounds.
        self.resumes_every = self.schedule.round_steps

    def draw(self, step: int) -> list[Batch]:
        rng = stream(self.seed, "train", "explorer", step)
        if step % self.resumes_every == 0:
            self.runs = self.play(self.sample("train", rng), rng)
        batch = self._batch(self.runs, rng)
        if self.runs.pooled:
            batch.told.copy_(torch.from_numpy(rng.random(batch.rows) < 0.5))
        return [batch]

    def held_out(self) -> list[Batch]:
        named = self.model.config.identities
        return [batch._replace(told=named * batch.told) for batch in self._validation]

    @cached_property
    def _validation(self) -> list[Batch]:
        rng = stream(self.seed, "validation", "explorer")
        runs = self.play(self.sample("validation", rng), rng)
        return [self._batch(runs, rng) for _ in range(VALIDATION_BATCHES)]

    def sample(self, split: Split, rng: np.random.Generator) -> Tasks:
        return self.family.sample_split(split, self.schedule.tasks, rng)

    def play(self, tasks: Tasks, rng: np.random.Generator) -> Runs:
        bonus = draw_bonuses(len(tasks), rng)
        agent = ExplorerAgent(self.model, self.problem, len(tasks), rng, bonus, READINGS)
        return play(tasks, agent, rng)

    def _batch(self, runs: Runs, rng: np.random.Generator) -> Batch:
        rows, tally = runs.prefixes(self.schedule.batch_size, rng)
        return Batch.of(tally, np.ones(len(rows)), runs.truth(rows, tally), self.model.device)


def setup(source: OwnRuns) -> Setup:
    model = source.model
    _survey(source)

    @torch.no_grad()
    def choose() -> None:
        if source.runs.pooled:
            model.config.identities = min((True, False), key=validation_error)
        model.config.bonus = _best_bonus(source)

    def validation_error(identities: bool) -> float:
        model.config.identities = identities
        return sum(parts.evaluate(batch).item() for batch in source.held_out())

    parts = predicting(source, model, TruthLoss(model.units[1].item()), choose)
    return parts


def _survey(source: OwnRuns) -> None:
    """Give the network the family's averages, from which its predictions then start."""
    model, problem, rng = source.model, source.problem, stream(source.seed, "train", "survey")
    tasks = source.sample("train", rng)
    units = problem.reward_origin, problem.reward_span, problem.ends_early
    if tables := tasks.tables():
        truth = Truth.exact(tables, *units)
    else:
        runs = source.play(tasks, rng)
        truth = Truth.observed(runs.tally(np.arange(len(tasks)), runs.lengths))
    # Until validation says otherwise, it must not count on the training pool's own tasks.
    model.config.identities = tasks.cluster is None

    known = truth.visits > 0
    centre, spread = truth.rewards[known].mean(), max(truth.rewards[known].std(), 1e-3)
    noise = max(truth.variances[known].mean(), 0.01 * spread**2)
    alike = (0, 2) if model.config.exchangeable_actions else 0
    rewards, counts, moves = (
        x.sum(axis=alike, keepdims=True)[0]
        for x in (known * (truth.rewards - centre), known, truth.moves)
    )
    # A move that the survey never met is not impossible.
    moves += 0.1 / moves.shape[-1]
    moves[..., -1] *= 1 if problem.ends_early else 1e-9
    model.units.copy_(torch.tensor([centre, spread, noise]))
    model.usual_rewards.copy_(torch.from_numpy(centre + rewards / (counts + 0.1)))
    model.usual_moves.copy_(torch.from_numpy(moves / moves.sum(axis=-1, keepdims=True)))
    if count := model.config.exemplars:
        kept = source.family.sample_split("train", count, rng).tables()
        assert kept
        _, means, variances, rows = (tensor(x, model.device) for x in Truth.exact(kept, *units))
        softened = variances + 1e-3 * spread**2
        model.exemplars.fill(means, None if problem.binary_rewards else softened, rows)


def _best_bonus(source: OwnRuns) -> float:
    """Start from one, which suits most families, and move only for a noticeable gain."""
    if not (count := source.schedule.tuning_tasks):
        return 1.0
    tasks = TaskSet(source.family, source.problem, source.seed, "validation", count, (), False)

    def costs(moves: int) -> Float[np.ndarray, " task"]:
        scores = tasks.score(partial(ExplorerAgent, source.model, bonus=BONUS_STEP**moves))
        return scores.regret if source.family.has_gaps else -scores.returns

    best, least = 0, costs(0)
    for direction in (-1, 1):
        for moves in range(direction, direction * (MOST_MOVES + 1), direction):
            gain = least - (found := costs(moves))
            if gain.mean() <= NOTICEABLE * standard_error(gain):
                break
            best, least = moves, found
        if best:
            break
    return round(BONUS_STEP**best, 3)
