"""A trained model as an agent."""

import numpy as np
import torch
from jaxtyping import Float, Int

from baselines.choice import categorical
from baselines.learner import TallyLearner
from baselines.protocol import Problem, Situation, Transition
from data_gen.history import History
from dpt.model import tensors
from dpt.model.inputs import Context, Queries
from dpt.model.network import DecisionPretrainedTransformer


def update_interval(problem: Problem) -> str:
    return "every step" if problem.spaces.period == 1 else "every episode"


class ModelAgent(TallyLearner):
    """The paper's online protocol: sample a*, and extend the context after each episode.

    `partial(ModelAgent, model)` is an `AgentFactory`.
    """

    prior = "learned"

    def __init__(
        self,
        model: DecisionPretrainedTransformer,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        temperature: float = 1.0,
    ) -> None:
        super().__init__(problem, tasks, rng)
        self.model, self.temperature, self.device = model, temperature, model.device
        spaces = problem.spaces
        self.period = spaces.period
        self.updates = update_interval(problem)
        self.episode = History.blank(tasks, spaces, self.period)
        self.time = 0
        context_tokens = spaces.states * spaces.actions if model.is_tally else problem.steps
        self.memory = model.new_memory(capacity=context_tokens + self.period)
        self._read(new_steps=0)
        self._latest: tuple[Situation, np.ndarray] | None = None

    def act(self, situation: Situation) -> Int[np.ndarray, " task"]:
        return categorical(self.action_probabilities(situation), self.rng)

    @torch.inference_mode()
    def action_probabilities(self, situation: Situation) -> Float[np.ndarray, "task action"]:
        if self._latest is None or self._latest[0] is not situation:
            step = self.time % self.period
            self.episode.state[:, step] = situation.observation
            queries = Queries(
                tensors.tensor(self.episode.state[:, None, : step + 1], self.device),
                tensors.tensor(self.episode.action[:, None, : step + 1], self.device),
                torch.full((len(self.rows), 1), self.time - step, device=self.device),
            )
            logits = self.model.answer(queries, self.memory, first=step)[:, 0, 0].double()
            self._latest = situation, (logits / self.temperature).softmax(-1).cpu().numpy()
        return self._latest[1]

    def observe(self, transition: Transition) -> None:
        if self.period > 1:
            # Later steps attend to this one, so it must be in the cache.
            self.action_probabilities(transition.situation)
        super().observe(transition)
        self.episode.record(self.time % self.period, transition)
        self.time += 1
        self._latest = None
        if self.time % self.period == 0:
            self._read(new_steps=self.period)

    @torch.inference_mode()
    def _read(self, new_steps: int) -> None:
        context: Context
        if self.model.is_tally:
            context = tensors.totals(self.tally, self.device)
        else:
            context = tensors.transitions(self.episode, new_steps, self.device)
        self.model.read(context, self.memory)
