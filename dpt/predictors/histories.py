"""A batch of histories, and the episodes that a model is asked to play after prefixes."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from baselines.choice import categorical
from baselines.errors import InputError
from baselines.protocol import Problem, Spaces
from data_gen.datasets.reading import Examples
from data_gen.history import History
from data_gen.io.share import Share
from dpt.config.networks import SequenceNetwork
from dpt.networks.config import DecisionPretrainedConfig

Prefixes = Int[np.ndarray, "batch episode"]
Steps = Int[np.ndarray, "batch episode step"]


class Histories(NamedTuple):
    # With normalised rewards.
    examples: Examples
    problem: Problem
    # Which of its stored prefixes each episode of queries follows.
    picked: Prefixes
    # The queries: their steps within an episode, and a `History` with those three axes.
    steps: Steps
    episodes: History
    # Whether they are what the history went on to do, or are made up.
    continues: bool
    # These rows' share of the step's loss, and the share of the training that is done.
    weight: float = 1.0
    progress: float = 0.0

    @property
    def rows(self) -> int:
        return len(self.picked)

    @property
    def prefixes(self) -> Prefixes:
        """Their lengths, in steps."""
        return np.take_along_axis(self.examples.context_lengths, self.picked, axis=-1)

    def at_queries(self, column: np.ndarray) -> np.ndarray:
        """Index a column that has a value for each step of the history."""
        return column[
            np.arange(self.rows)[:, None, None], self.prefixes[..., None] + self.steps
        ]

    def take(self, share: Share) -> Self:
        rows = np.arange(self.rows)[share.rows]
        return self._replace(
            examples=self.examples.take(rows),
            picked=self.picked[rows],
            steps=self.steps[rows],
            episodes=self.episodes.take(rows),
            weight=self.weight * len(rows) / self.rows,
        )

    def optimal(self, states: Steps) -> Float[np.ndarray, "batch episode step action"]:
        """Return the stored label of each query's state. Tied actions share it."""
        examples = self.examples
        row = np.arange(self.rows)[:, None]
        if examples.posterior is not None:
            return examples.posterior[row, self.picked][:, :, None]
        assert examples.optimal is not None
        # A stationary policy is stored once.
        return shares(
            examples.optimal[row[..., None], self.steps % examples.optimal.shape[1], states]
        )


def draw_histories(
    data: Examples,
    config: DecisionPretrainedConfig,
    problem: Problem,
    size: int,
    contexts: int,
    rng: np.random.Generator,
) -> Histories:
    """Draw `size` histories, and one episode of queries for `contexts` prefixes of each."""
    network = config.settings
    spaces = problem.spaces
    problem = replace(problem, steps=data.history.action.shape[1])
    tasks, stored = data.context_lengths.shape
    rows = rng.integers(tasks, size=size)
    picked = rng.random((size, stored)).argsort(axis=-1)[:, np.arange(contexts) % stored]
    if network.context == "tally":
        # A tally cannot be cut short, so each prefix needs its own row.
        rows = rows.repeat(contexts)
        picked = picked.reshape(-1, 1)
    elif network.window:
        # A row holds one window, which all its queries share.
        picked = picked[:, :1].repeat(contexts, axis=1)
    elif spaces.is_bandit:
        # Neighbouring queries then skip the same unseen pulls.
        picked.sort()
    examples = data.take(rows)
    rewards = config.normalise(examples.history.reward, problem)
    examples = examples._replace(history=examples.history._replace(reward=rewards))
    has_own_labels = examples.step_targets is not None
    if config.exchangeable_actions and network.context != "tally" and not has_own_labels:
        examples = relabel_actions(examples, rng)

    if isinstance(network, SequenceNetwork):
        return _every_prefix(examples, problem, network.requeries(spaces), rng)
    span = config.query_steps(spaces)
    steps = np.broadcast_to(np.arange(span), (*picked.shape, span))
    drawn = Histories(examples, problem, picked, steps, examples.history, continues=False)
    needs_history = network.predicts or network.reads_rewards or network.each_step
    if needs_history or has_own_labels or examples.optimal is None:
        first = rng.integers(spaces.period - span + 1, size=(*picked.shape, 1))
        return _continuing(drawn._replace(steps=first + steps))
    if span < spaces.period:
        return _made_up(drawn, _lone_states(examples.history, drawn.prefixes, spaces, rng), rng)
    states = _episode_states(data.history, rows, picked.shape[1], spaces, rng)
    return _made_up(drawn, states, rng)


def relabel_actions(examples: Examples, rng: np.random.Generator) -> Examples:
    """Permute each state's actions, which gives an equally likely task and history."""
    if examples.optimal is None:
        return examples
    tasks, _, states, actions = examples.optimal.shape
    old_label = rng.random((tasks, 1, states, actions)).argsort(axis=-1)
    new_label = old_label[:, 0].argsort(axis=-1)
    history = examples.history
    posterior = examples.posterior
    action = new_label[np.arange(tasks)[:, None], history.state, history.action]
    if posterior is not None:
        posterior = np.take_along_axis(posterior, old_label[:, 0], axis=-1)
    optimal = np.take_along_axis(examples.optimal, old_label, axis=-1)
    history = history._replace(action=action)
    return examples._replace(history=history, optimal=optimal, posterior=posterior)


def shares(marked: np.ndarray) -> np.ndarray:
    """Divide a probability of one among the marked actions."""
    return marked / np.maximum(marked.sum(axis=-1, keepdims=True), 1)


def _continuing(drawn: Histories) -> Histories:
    episodes = History(*map(drawn.at_queries, drawn.examples.history))
    return drawn._replace(episodes=episodes, continues=True)


def _made_up(drawn: Histories, states: Steps, rng: np.random.Generator) -> Histories:
    """The paper's queries: states that ignore the task, with optimal actions as ξ."""
    optimal = drawn.optimal(states)
    # Ties break at random. So does a state that has no label.
    weights = optimal + (optimal.sum(axis=-1, keepdims=True) == 0)
    actions = categorical(weights.reshape(-1, optimal.shape[-1]), rng).reshape(states.shape)
    return drawn._replace(episodes=History(states, actions, np.zeros(states.shape), states))


def _every_prefix(
    examples: Examples, problem: Problem, requeries: bool, rng: np.random.Generator
) -> Histories:
    """A causal backbone answers after every prefix at once, wherever there is a label."""
    spaces = problem.spaces
    rows = len(examples.context_lengths)
    if examples.posterior is None:
        starts = np.arange(0, problem.steps, spaces.period)
        examples = examples._replace(context_lengths=np.tile(starts, (rows, 1)))
    picked = np.indices(examples.context_lengths.shape)[1]
    steps = np.broadcast_to(np.arange(spaces.period), (*picked.shape, spaces.period))
    drawn = Histories(examples, problem, picked, steps, examples.history, continues=False)
    if not requeries:
        return _continuing(drawn)
    if examples.optimal is None or examples.step_targets is not None:
        raise InputError("model.layout=paper needs a label for every state, which these lack")
    shape = (*picked.shape, 1)
    state = np.broadcast_to(rng.integers(spaces.states, size=(rows, 1, 1)), shape)
    step = np.broadcast_to(rng.integers(spaces.period, size=(rows, 1, 1)), shape)
    return _made_up(drawn._replace(steps=step), state, rng)


def _episode_states(
    history: History,
    rows: Int[np.ndarray, " batch"],
    episodes: int,
    spaces: Spaces,
    rng: np.random.Generator,
) -> Int[np.ndarray, "batch episode step"]:
    """Draw ξ's states independently of the task, as Theorem 1 requires.

    Most are an episode from another task's history, so that they look like real paths.
    The rest are uniform, so that every sequence can occur.
    """
    tasks, steps = history.state.shape
    shape = (len(rows), episodes, 1)
    other = (rows[:, None, None] + rng.integers(1, max(tasks, 2), shape)) % tasks
    start = spaces.period * rng.integers(steps // spaces.period, size=shape)
    borrowed = history.state[other, start + np.arange(spaces.period)]
    uniform = rng.integers(spaces.states, size=borrowed.shape)
    return np.where((rng.random(shape) < 0.25) | (tasks == 1), uniform, borrowed)


def _lone_states(
    history: History, lengths: Prefixes, spaces: Spaces, rng: np.random.Generator
) -> Int[np.ndarray, "batch episode 1"]:
    """Draw half uniformly, and half from the context's last episode, where play is likely.

    A state that depends on the task only through the context leaves the target unchanged.
    """
    times = lengths - 1 - rng.integers(spaces.period, size=lengths.shape)
    visited = np.take_along_axis(history.state, times, axis=-1)
    uniform = rng.integers(spaces.states, size=lengths.shape)
    is_uniform = (rng.random(lengths.shape) < 0.5) | (times < 0)
    return np.where(is_uniform, uniform, visited)[..., None]
