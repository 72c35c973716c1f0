"""From stored examples to one step's contexts, queries and targets."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int

from baselines.protocol import Problem
from data_gen.datasets.reading import Examples
from data_gen.history import History
from data_gen.io.share import WHOLE, Share
from dpt.model import tensors
from dpt.model.distinct import without_repeats
from dpt.model.inputs import Context, Queries, Totals
from dpt.model.network import DecisionPretrainedTransformer
from dpt.training.queries import (
    continuing_queries,
    continuing_steps,
    episode_states,
    independent_queries,
    lone_states,
)

Lengths = Int[np.ndarray, "batch episode"]


class Batch(NamedTuple):
    context: Context
    queries: Queries
    # A distribution over each query's actions, or figures about the one that was taken.
    targets: Float[torch.Tensor, "batch episode step target"]
    # The part of the step's whole batch that these rows are.
    weight: float

    def tokens(self) -> int:
        context = self.context
        read = context.counts if isinstance(context, Totals) else context.action
        return read.numel() + self.queries.actions.numel()


def draw_batch(
    data: Examples,
    model: DecisionPretrainedTransformer,
    problem: Problem,
    size: int,
    contexts: int,
    rng: np.random.Generator,
    share: Share = WHOLE,
) -> Batch:
    """Draw `size` histories, and one episode of queries for `contexts` prefixes of each.

    The draws do not depend on the share, which only picks its rows from them.
    """
    config, settings, device = model.config, model.settings, model.device
    problem, spaces = replace(problem, steps=data.history.action.shape[1]), problem.spaces
    tasks, stored = data.context_lengths.shape
    rows = rng.integers(tasks, size=size)
    picked = rng.random((size, stored)).argsort(axis=-1)[:, np.arange(contexts) % stored]
    if model.is_tally:
        # A tally cannot be cut short, so each prefix needs its own row.
        rows, picked = rows.repeat(contexts), picked.reshape(-1, 1)
    elif settings.window:
        # A row holds one window, which all its queries share.
        picked = picked[:, :1].repeat(contexts, axis=1)
    examples = data.take(rows)
    rewards = config.normalise(examples.history.reward, problem)
    examples = examples._replace(history=examples.history._replace(reward=rewards))
    has_step_targets = examples.step_targets is not None
    if config.exchangeable_actions and not model.is_tally and not has_step_targets:
        examples = relabel_actions(examples, rng)

    lengths, features = np.take_along_axis(examples.context_lengths, picked, axis=-1), None
    span = config.query_steps(spaces)
    needs_history = settings.predicts or settings.reads_rewards or settings.each_step
    if needs_history or has_step_targets or examples.optimal is None:
        steps = continuing_steps(lengths, span, spaces, rng)
        episodes, targets, features = continuing_queries(
            examples, picked, steps, config, spaces
        )
        lengths = lengths + steps[..., 0] * settings.each_step
    else:
        if span < spaces.period:
            states = lone_states(examples.history, lengths, spaces, rng)
        else:
            states = episode_states(data.history, rows, picked.shape[1], spaces, rng)
        episodes, targets = independent_queries(examples, picked, states, rng)
    own = share.rows
    context, visible = _context(examples, lengths, model, problem, own)
    left = tensors.episodes_left(problem, lengths[own])
    features = None if features is None else features[own]
    queries = tensors.queries(episodes.take(own), visible, left, device, features)
    return Batch(context, queries, tensors.tensor(targets[own], device), len(left) / len(rows))


def relabel_actions(examples: Examples, rng: np.random.Generator) -> Examples:
    """Permute each state's actions, which gives an equally likely task and history."""
    assert examples.optimal is not None
    tasks, _, states, actions = examples.optimal.shape
    old_label = rng.random((tasks, 1, states, actions)).argsort(axis=-1)
    new_label = old_label[:, 0].argsort(axis=-1)
    history, posterior = examples.history, examples.posterior
    action = new_label[np.arange(tasks)[:, None], history.state, history.action]
    if posterior is not None:
        posterior = np.take_along_axis(posterior, old_label[:, 0], axis=-1)
    optimal = np.take_along_axis(examples.optimal, old_label, axis=-1)
    history = history._replace(action=action)
    return examples._replace(history=history, optimal=optimal, posterior=posterior)


def _context(
    examples: Examples,
    lengths: Lengths,
    model: DecisionPretrainedTransformer,
    problem: Problem,
    own: slice,
) -> tuple[Context, Lengths]:
    """Return what the model reads, and how much of it each query may see."""
    history, spaces, window = examples.history, problem.spaces, model.settings.window
    if model.is_tally:
        tally = history.take(own).tally(lengths[own, 0], spaces)
        return tensors.totals(tally, problem, model.device), lengths[own]
    kept = np.minimum(lengths, window * spaces.period) if window else lengths
    row, times = (
        np.arange(len(lengths))[:, None],
        (lengths - kept)[:, :1] + np.arange(kept.max()),
    )
    history, features = History(*(column[row, times] for column in history)), None
    if examples.action_features is not None:
        features = examples.action_features[row, times, history.action][own]
    if model.settings.distinct:
        history, kept = without_repeats(history, kept, spaces)
    return tensors.transitions(history.take(own), kept.max(), model.device, features), kept[own]
