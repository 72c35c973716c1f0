"""RL² and fine-tuning: each round, the model plays fresh tasks, and learns from its runs."""

from functools import partial

import numpy as np

from baselines.protocol import Problem
from data_gen.collect import Collector, Source
from data_gen.datasets.reading import Examples
from data_gen.labels.base import Labeller, Labels, Run
from data_gen.seeding import stream
from dpt.config.changes import Case, read_mix
from dpt.config.networks import Network
from dpt.config.settings import FinetuneSettings
from dpt.methods.protocol import Training
from dpt.model.checkpoint import load_model
from dpt.model.folder import CheckpointRecord
from dpt.predictors.agent import PredictorAgent
from dpt.predictors.histories import Histories, draw_histories
from dpt.predictors.inputs import inputs
from dpt.predictors.models import Predictor, new_model, with_settings
from dpt.predictors.players import player
from dpt.predictors.policy_gradient import PPO, ActorCritic, AdvantageLabels, Critic
from dpt.training.sources import Rounds
from dpt.training.trainer import Setup

# Prefixes of each run that a round may learn from.
PREFIXES = 128
# The fewest tasks, or rows of a batch, that a costly case is cut down to.
FEWEST = 16


# The runs of each case that a round played.
Played = list[tuple[Problem, Examples]]


class FinetuningRuns(Rounds[Played]):
    """The source of its batches. Every process plays all of a round's tasks."""

    def __init__(
        self,
        model: Predictor,
        cases: list[Case],
        usual: Problem,
        settings: FinetuneSettings,
        seed: int,
    ) -> None:
        super().__init__(seed, "finetune", settings.round_steps)
        self.model = model
        self.cases = cases
        # The recipe's own task, against which a case's cost is measured.
        self.usual = usual
        self.settings = settings
        self.critic = Critic(model.settings.width, stream(seed, "weights", "critic"))

    def play(self, rng: np.random.Generator) -> Played:
        chosen = rng.permutation(len(self.cases))[: self.settings.round_cases]
        return [(self.cases[i].problem, self._play(self.cases[i], rng)) for i in chosen]

    def batches(self, played: Played, step: int, rng: np.random.Generator) -> list[Histories]:
        settings = self.settings
        batches = []
        for problem, runs in played:
            rows = _affordable(settings.batch_size, _tokens(self.usual) / _tokens(problem))
            drawn = draw_histories(
                runs, self.model.config, problem, rows, settings.contexts, rng
            )
            batches.append(
                drawn._replace(weight=1 / len(played), progress=step / settings.steps)
            )
        return batches

    def _play(self, case: Case, rng: np.random.Generator) -> Examples:
        settings = self.settings
        problem = case.problem

        def labeller(run: Run) -> Labeller:
            assert isinstance(run.agent, PredictorAgent)
            return AdvantageLabels(self.critic, settings, problem, run.tasks, run.agent)

        # Stored runs made this draw, and would not continue exactly without it.
        rng.random()
        collectors = (Collector("player", 1, player(self.model)),)
        source = Source(case.task, problem, collectors, Labels(labeller), PREFIXES)
        tasks = _affordable(settings.tasks, _run_tokens(self.usual) / _run_tokens(problem))
        ((_, columns),) = source.collect("train", tasks, rng)
        return Examples.from_columns(columns)


def finetuning_setup(training: Training, start: Network | CheckpointRecord) -> Setup:
    """Start from a network with random weights, or from a checkpoint."""
    recipe = training.recipe
    settings = training.schedule
    assert isinstance(settings, FinetuneSettings)
    if isinstance(start, CheckpointRecord):
        model = load_model(start.folder, trust=recipe.named_code)
    else:
        model = new_model(start, recipe.task, recipe.data_problem, recipe.seed)
    model = with_settings(model, settings.extend(model.settings))
    usual = recipe.task.problem(settings.episodes)
    source = FinetuningRuns(model, read_mix(recipe), usual, settings, recipe.seed)
    loss = PPO(settings.clip, settings.entropy)
    label = partial(loss.targets, model)
    network = ActorCritic(model, source.critic)
    return Setup(source, network, loss, partial(inputs, model), label, model)


def _tokens(problem: Problem) -> int:
    """Roughly what one episode and its tally cost."""
    spaces = problem.spaces
    states = spaces.states if spaces.observation_kind == "index" else 1
    return states * spaces.actions + spaces.period


def _run_tokens(problem: Problem) -> float:
    return _tokens(problem) * problem.steps / problem.spaces.period


def _affordable(count: int, share: float) -> int:
    """A case that costs more than the recipe's own task gets proportionally fewer."""
    return min(count, max(round(count * share), FEWEST))
