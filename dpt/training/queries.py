"""The episodes that a model is asked to play in training, and their targets."""

import numpy as np
from einops import rearrange
from jaxtyping import Float, Int

from baselines.choice import categorical
from baselines.protocol import Spaces
from data_gen.datasets.reading import Examples
from data_gen.history import History
from dpt.model.config import DecisionPretrainedConfig

# A `History` whose columns are indexed by task, episode and step.
Episodes = History
Targets = Float[np.ndarray, "batch episode step action"]
Prefixes = Int[np.ndarray, "batch episode"]


def independent_queries(
    examples: Examples,
    picked: Prefixes,
    states: Int[np.ndarray, "batch episode step"],
    rng: np.random.Generator,
) -> tuple[Episodes, Targets]:
    """The paper's queries: states that ignore the task, with optimal actions as ξ."""
    targets = _optimal(examples, picked, np.arange(states.shape[-1]), states)
    # Ties break at random. So does a state that has no label.
    weights = targets + (targets.sum(axis=-1, keepdims=True) == 0)
    actions = categorical(weights.reshape(-1, targets.shape[-1]), rng).reshape(states.shape)
    return Episodes(states, actions, np.zeros(states.shape), states), targets


def continuing_steps(
    prefixes: Prefixes, span: int, spaces: Spaces, rng: np.random.Generator
) -> Int[np.ndarray, "batch episode step"]:
    """Choose the steps to ask about in the episode after each prefix: all, or one."""
    return rng.integers(spaces.period - span + 1, size=(*prefixes.shape, 1)) + np.arange(span)


def continuing_queries(
    examples: Examples,
    picked: Prefixes,
    steps: Int[np.ndarray, "batch episode step"],
    config: DecisionPretrainedConfig,
    spaces: Spaces,
) -> tuple[Episodes, Targets, Float[np.ndarray, "batch episode step action feature"] | None]:
    """These steps of the episode that followed each prefix in its own history."""
    row = np.arange(len(picked))[:, None, None]
    times = examples.context_lengths[row, picked[..., None]] + steps
    episodes = Episodes(*(column[row, times] for column in examples.history))

    predicts = config.get_settings().predicts
    if examples.step_targets is not None:
        targets = examples.step_targets[row, times]
    elif predicts == "collector":
        targets = np.eye(spaces.actions)[episodes.action]
    elif predicts == "reward":
        targets = episodes.reward[..., None]
    elif examples.step_posterior is not None:
        targets = examples.step_posterior[row, times]
    elif examples.optimal_arms is not None and examples.posterior is None:
        targets = _shares(examples.optimal_arms[row, times])
    else:
        targets = _optimal(examples, picked, steps, episodes.state)
    features = examples.action_features
    return episodes, targets, None if features is None else features[row, times]


def episode_states(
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
    (tasks, steps), shape = history.state.shape, (len(rows), episodes, 1)
    other = (rows[:, None, None] + rng.integers(1, max(tasks, 2), shape)) % tasks
    start = spaces.period * rng.integers(steps // spaces.period, size=shape)
    borrowed = history.state[other, start + np.arange(spaces.period)]
    uniform = rng.integers(spaces.states, size=borrowed.shape)
    return np.where((rng.random(shape) < 0.25) | (tasks == 1), uniform, borrowed)


def lone_states(
    history: History, lengths: Prefixes, spaces: Spaces, rng: np.random.Generator
) -> Int[np.ndarray, "batch episode 1"]:
    """Draw half uniformly, and half from the context's last episode, where play is likely.

    A state that depends on the task only through the context leaves the target unchanged.
    """
    times = lengths - 1 - rng.integers(spaces.period, size=lengths.shape)
    visited = np.take_along_axis(history.state, times, axis=-1)
    uniform = rng.integers(spaces.states, size=lengths.shape)
    return np.where((rng.random(lengths.shape) < 0.5) | (times < 0), uniform, visited)[
        ..., None
    ]


def _optimal(
    examples: Examples,
    picked: Prefixes,
    steps: Int[np.ndarray, "*batch step"],
    states: Int[np.ndarray, "batch episode step"],
) -> Targets:
    row = np.arange(len(picked))[:, None]
    if examples.posterior is not None:
        return rearrange(examples.posterior[row, picked], "b e a -> b e 1 a")
    assert examples.optimal is not None
    # A stationary policy is stored once.
    return _shares(examples.optimal[row[..., None], steps % examples.optimal.shape[1], states])


def _shares(marked: np.ndarray) -> Targets:
    return marked / np.maximum(marked.sum(axis=-1, keepdims=True), 1)
