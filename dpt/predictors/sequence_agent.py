"""A backbone as an agent."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Shaped

from baselines.protocol import Problem, Situation, Transition
from data_gen.history import History
from dpt.networks import tensors
from dpt.networks.blocks import Tokens
from dpt.networks.inputs import Answer
from dpt.networks.sequence import SequenceModel
from dpt.predictors.agent import PredictorAgent


class SequenceAgent(PredictorAgent):
    """Feeds the backbone each token once, except in the paper's layout of an MDP."""

    def __init__(
        self,
        model: SequenceModel,
        problem: Problem,
        tasks: int,
        rng: np.random.Generator,
        temperature: float = 1.0,
    ) -> None:
        super().__init__(model, problem, tasks, rng, temperature)
        self.model = model
        self.requeries = model.settings.requeries(problem.spaces)
        self.chunk = self.spaces.period if self.requeries else 1
        self.updates = "every step" if self.chunk == 1 else "every episode"
        self.time = 0
        # The tokens of the steps so far, and the latest transition, which starts the next one.
        self.tokens: list[Tokens] = []
        self.latest = torch.zeros(tasks, 1, model.settings.width, device=model.device)
        # The backbone's state, how many of `tokens` it holds, and any query that follows them.
        self.state: Any = None
        self.held = 0
        self.query: Tokens | None = None

    def respond(self, situation: Situation) -> Answer:
        model = self.model
        asked = self._ask(situation.observation[:, None])
        if self.requeries:
            whole = torch.cat([*self.tokens, self.latest], dim=1)
            known = whole[:, : whole.shape[1] - situation.step % self.chunk]
            outputs = model.backbone(model.join(known, asked, start=0))
        else:
            self._forget_query()
            self.query = model.join(self.latest, asked, self.time)
            unread = torch.cat([*self.tokens[self.held :], self.query], dim=1)
            outputs, self.state = model.backbone.extend(unread, self.state)
            self.held = len(self.tokens)
        features = situation.action_features if model.config.reads_features else None
        shown = (
            None if features is None else tensors.tensor(features[:, None, None], model.device)
        )
        return model.read_out(outputs[:, None, -1:], shown)

    def observe(self, transition: Transition) -> None:
        step = History.blank(len(self.rows), self.spaces, 1)
        step.record(0, transition)
        features = transition.situation.action_features
        taken = None if features is None else features[self.rows, transition.action][:, None]
        was_asked = self.has_answered(transition.situation)
        self._remember(step._replace(reward=transition.reward[:, None]), taken, was_asked)

    def recall(self, history: History, terminated: Bool[np.ndarray, " step"]) -> None:
        history = history.with_idle_steps(terminated, self.spaces)
        if history.action.size:
            self._remember(history, None, was_asked=False)
        # Move on to the start of the next episode.
        self.time += -self.time % self.spaces.period

    @torch.inference_mode()
    def _remember(self, steps: History, features: np.ndarray | None, was_asked: bool) -> None:
        model = self.model
        count = steps.action.shape[1]
        steps = steps._replace(reward=self.normalise(steps.reward))
        features = features if model.config.reads_features else None
        made = model.encoding.embed_context(
            tensors.transitions(steps, count, model.device, features), 0
        )
        tokens = torch.cat([self.latest, made[:, :-1]], dim=1)
        if was_asked and self.query is not None:
            # The backbone has already read this step's token, as the query.
            tokens = self.query
            self.query = None
            self.held += 1
        elif not self.requeries:
            self._forget_query()
            tokens = model.join(tokens, self._ask(steps.state), self.time)
        self.tokens.append(tokens)
        self.latest = made[:, -1:]
        self.time += count
        self.answered = None

    def _forget_query(self) -> None:
        """A cache cannot give a token back, so a query with no step costs a rereading."""
        if self.query is not None:
            self.state = None
            self.held = 0
            self.query = None

    def _ask(self, states: Shaped[np.ndarray, "task time *observation"]) -> Tokens:
        time = np.tile(self.time + np.arange(states.shape[1]), (len(states), 1))
        left = tensors.episodes_left(self.problem, time)
        device = self.model.device
        shown = tensors.tensor(states[:, :, None], device)[:, :, 0]
        return self.model.ask(shown, tensors.tensor(time, device), tensors.tensor(left, device))
