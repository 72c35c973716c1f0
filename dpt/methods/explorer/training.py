"""Training the explorer: it plays fresh tasks, and learns to predict them from its tallies."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch

from baselines.protocol import AgentFactory
from baselines.ranges import Ranges
from data_gen.seeding import stream
from data_gen.tasks.base import Tasks
from dpt.evaluation.scoring import TaskSet
from dpt.evaluation.search import Values, rounds
from dpt.evaluation.tuning import ranked_trials
from dpt.methods.explorer.network import Explorer
from dpt.methods.protocol import Training
from dpt.networks.tensors import tensor
from dpt.planning.agent import ExplorerAgent
from dpt.planning.network import ExplorerConfig
from dpt.planning.runs import READINGS, Batch, Runs, draw_bonuses, play, predicting
from dpt.planning.settings import BUILT_IN, ExplorerNetwork, Schedule
from dpt.planning.truth import Truth, TruthLoss
from dpt.runtime.devices import seeded
from dpt.training.sources import Rounds
from dpt.training.trainer import Setup

VALIDATION_BATCHES = 16
# The bonus is scaled to the Gittins index, so its best weight is near one, which wins ties.
BONUSES = (1.0, 0.7, 1.4)
# The user's own bonus may have any scale.
OWN_BONUSES = (1.0, 0.3, 3.0, 0.1)


class FamilyRuns(Rounds[Runs]):
    def __init__(self, model: Explorer, training: Training, schedule: Schedule) -> None:
        super().__init__(training.seed, "explorer", schedule.round_steps)
        self.model = model
        self.family = training.family
        self.problem = training.problem
        self.schedule = schedule

    def play(self, rng: np.random.Generator) -> Runs:
        return self.play_tasks(self.sample(rng), rng)

    def batches(self, played: Runs, step: int, rng: np.random.Generator) -> list[Batch]:
        batch = self._batch(played, rng)
        if played.pooled:
            # Half of the rows hide which pair is which, so that validation can choose.
            batch.told.copy_(torch.from_numpy(rng.random(batch.rows) < 0.5))
        return [batch]

    def held_out(self) -> list[Batch]:
        identities = self.model.config.identities
        return [batch._replace(told=identities * batch.told) for batch in self._validation]

    @property
    def tuning_tasks(self) -> TaskSet:
        """The validation tasks that the baselines tune on."""
        seed = self.schedule.tuning_seed
        assert seed is not None
        return TaskSet(
            self.family, self.problem, seed, "validation", self.schedule.tuning_tasks
        )

    @cached_property
    def _validation(self) -> list[Batch]:
        """From the first of the tuning tasks, since their loss may decide an option."""
        first_round = rounds(self.schedule.tuning_tasks)[0]
        count = min(first_round, self.schedule.tasks)
        tasks, *_ = replace(self.tuning_tasks, tasks=count).draw_block(0)
        rng = stream(self.seed, "validation", "explorer")
        runs = self.play_tasks(tasks, rng)
        return [self._batch(runs, rng) for _ in range(VALIDATION_BATCHES)]

    def sample(self, rng: np.random.Generator) -> Tasks:
        return self.family.sample_split("train", self.schedule.tasks, rng)

    def play_tasks(self, tasks: Tasks, rng: np.random.Generator) -> Runs:
        usual = self.model.settings.bonus_weight
        bonus = draw_bonuses(len(tasks), rng) * (1 if usual is None else usual)
        agent = ExplorerAgent(self.model, self.problem, len(tasks), rng, bonus, READINGS)
        return play(tasks, agent, rng)

    def _batch(self, runs: Runs, rng: np.random.Generator) -> Batch:
        rows, tally = runs.prefixes(self.schedule.batch_size, rng)
        return Batch.of(tally, np.ones(len(rows)), runs.truth(rows, tally), self.model.device)


def setup(network: ExplorerNetwork, training: Training) -> Setup:
    schedule = training.schedule
    assert isinstance(schedule, Schedule)
    config = ExplorerConfig.of(network, training, schedule.exemplars)
    if network.bonus_weight is not None:
        config.bonus = network.bonus_weight
    with seeded(training.seed):
        model = Explorer(config, trust=network.own_code)
    source = FamilyRuns(model, training, schedule)
    _survey(source)
    # The survey has turned identities off if tasks come from a pool.
    is_pooled = not model.config.identities

    @torch.no_grad()
    def choose() -> None:
        model.eval()
        if is_pooled:
            model.config.identities = min((True, False), key=validation_error)
        if source.schedule.tunes_bonus:
            model.config.bonus = _tuned_bonus(source)

    def validation_error(identities: bool) -> float:
        model.config.identities = identities
        return sum(parts.evaluate(batch).item() for batch in source.held_out())

    _, spread, _ = model.units
    parts = predicting(source, model, TruthLoss(spread.item()), choose)
    return parts


def _survey(source: FamilyRuns) -> None:
    """Give the network the family's averages, from which its predictions then start."""
    model = source.model
    problem = source.problem
    rng = stream(source.seed, "train", "survey")
    tasks = source.sample(rng)
    units = problem.reward_origin, problem.reward_span, problem.ends_early
    if tables := tasks.tables():
        truth = Truth.exact(tables, *units)
    else:
        runs = source.play_tasks(tasks, rng)
        truth = Truth.observed(runs.tally(np.arange(len(tasks)), runs.lengths))
    # Until validation says otherwise, it must not count on the training pool's own tasks.
    model.config.identities = tasks.cluster is None

    known = truth.visits > 0
    centre = truth.rewards[known].mean()
    spread = max(truth.rewards[known].std(), 1e-3)
    noise = max(truth.variances[known].mean(), 0.01 * spread**2)
    alike = (0, 2) if model.config.exchangeable_actions else 0

    def total(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=alike, keepdims=True)[0]

    rewards = total(known * (truth.rewards - centre))
    counts = total(known)
    moves = total(truth.moves)
    # A move that the survey never met is not impossible.
    moves += 0.1 / moves.shape[-1]
    if not problem.ends_early:
        moves[..., -1] *= 1e-9
    model.units.copy_(torch.tensor([centre, spread, noise]))
    model.usual_rewards.copy_(torch.from_numpy(centre + rewards / (counts + 0.1)))
    model.usual_moves.copy_(torch.from_numpy(moves / moves.sum(axis=-1, keepdims=True)))
    if count := model.config.exemplars:
        kept = source.family.sample_split("train", count, rng).tables()
        assert kept
        exact = Truth(*(tensor(column, model.device) for column in Truth.exact(kept, *units)))
        variances = None if problem.binary_rewards else exact.variances + 1e-3 * spread**2
        model.exemplars.fill(exact.rewards, variances, exact.moves)


def _tuned_bonus(source: FamilyRuns) -> float:
    def make(values: Values) -> AgentFactory:
        return partial(ExplorerAgent, source.model, bonus=values["bonus"])

    is_ours = source.model.settings.bonus == BUILT_IN
    weights: Ranges = {"bonus": BONUSES if is_ours else OWN_BONUSES}
    best, *_ = ranked_trials(weights, make, source.tuning_tasks, prefers_first=is_ours)
    return best.values["bonus"]
