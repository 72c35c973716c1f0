"""Fine-tuning: rounds in which the model plays fresh tasks, and learns from those runs."""

import copy
import math
from functools import partial
from typing import Any

import numpy as np
import torch

from baselines.protocol import Agent, AgentFactory, Problem
from data_gen.collect import Collector, Source
from data_gen.datasets.reading import Examples
from data_gen.io.share import Share
from data_gen.labels.teacher import TeacherLabels
from data_gen.rollout import Labeller
from data_gen.seeding import stream
from data_gen.tasks.base import Tasks
from dpt.agents.model_agent import ModelAgent
from dpt.config.mix import Case
from dpt.config.recipe import Recipe
from dpt.config.settings import TrainSettings
from dpt.evaluation.scoring import TaskSet
from dpt.evaluation.tuning import best_of
from dpt.model.checkpoint import load_model, new_model, with_settings
from dpt.model.folder import CheckpointRecord
from dpt.training.batches import draw_batch
from dpt.training.objective import Loss, total
from dpt.training.policy_gradient import AdvantageLabels, Critic, ppo_loss
from dpt.training.pretraining import supervised_loss

# Prefixes of each run that a round may learn from.
PREFIXES = 128
# The fewest tasks, or rows of a batch, that a costly case is cut down to.
FEWEST = 16


class Finetuning:
    section = "finetune"

    def __init__(
        self, recipe: Recipe, cases: list[Case], start: CheckpointRecord | None
    ) -> None:
        self.seed, self.cases, self.method = recipe.seed, cases, recipe.finetune
        method, self.usual = self.method, recipe.task.problem(recipe.finetune.episodes)
        # Rollouts are not saved, so a run can continue only between rounds.
        self.resumes_every = method.round_steps
        self.settings: TrainSettings = method
        self.rows = min(self._rows(case.problem) for case in cases)

        model = load_model(start.folder) if start else new_model(recipe)
        self.model = with_settings(model, method.extend(model.settings))
        self.critic = None
        if method.signal in ("gaps", "rewards"):
            self.critic = Critic(model.settings.width, stream(self.seed, "weights", "critic"))
        self.learner: torch.nn.Module = torch.nn.ModuleDict({"policy": self.model})
        self.learner.register_module("critic", self.critic)
        self.teachers = [_teacher(recipe, case) for case in cases]
        self.played: list[tuple[Problem, Examples]] = []
        self.round_began: tuple[int, np.random.Generator] | None = None

    def loss(self, step: int, share: Share) -> Loss:
        """Every process plays all of a round's tasks, and learns from its share."""
        method, rng = self.method, stream(self.seed, "train", "finetune", step)
        if step % method.round_steps == 0:
            if not self.round_began or self.round_began[0] != step:
                self.played = [
                    (self.cases[i].problem, self._play(self.cases[i], self.teachers[i], rng))
                    for i in rng.permutation(len(self.cases))[: method.round_cases]
                ]
                self.round_began = step, rng
            # Each share of this step draws the same batch.
            rng = copy.deepcopy(self.round_began[1])
        losses = [self._case_loss(*played, step, rng, share) for played in self.played]
        return total(losses).scaled(1 / len(losses))

    def validation_loss(self) -> float:
        return math.nan

    def _play(
        self, case: Case, teacher: AgentFactory | None, rng: np.random.Generator
    ) -> Examples:
        method, problem = self.method, case.problem

        def labeller(tasks: Tasks, agent: Agent) -> Labeller:
            if teacher:
                return TeacherLabels(teacher(problem, len(tasks), rng), problem, len(tasks))
            assert self.critic and isinstance(agent, ModelAgent)
            return AdvantageLabels(self.critic, method, problem, tasks, agent)

        player: Any = partial(ModelAgent, self.model)
        if rng.random() < method.teacher_share:
            player = teacher
        source = Source(
            case.task,
            problem,
            (Collector("player", 1, player),),
            contexts=PREFIXES,
            labeller=None if method.signal == "optimal" else labeller,
        )
        tasks = _affordable(method.tasks, _run_tokens(self.usual) / _run_tokens(problem))
        ((_, columns),) = source.collect("train", tasks, rng)
        return Examples.from_columns(columns)

    def _rows(self, problem: Problem) -> int:
        return _affordable(self.method.batch_size, _tokens(self.usual) / _tokens(problem))

    def _case_loss(
        self,
        problem: Problem,
        examples: Examples,
        step: int,
        rng: np.random.Generator,
        share: Share,
    ) -> Loss:
        method, rows = self.method, self._rows(problem)
        batch = draw_batch(examples, self.model, problem, rows, method.contexts, rng, share)
        if self.critic is None:
            return supervised_loss(self.model, batch)
        entropy = method.entropy * (1 - step / method.steps)
        return ppo_loss(self.model, self.critic, batch, method.clip, entropy)


def _teacher(recipe: Recipe, case: Case) -> AgentFactory | None:
    choices = [recipe.agents[name] for name in recipe.finetune.teachers]
    tasks = recipe.eval.tuning_tasks
    task_set = TaskSet(case.task, case.problem, recipe.seed, "validation", tasks)
    return best_of(choices, task_set, recipe.workers).build if choices else None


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
