"""From stored examples to one step's contexts, queries and targets."""

from typing import NamedTuple

import numpy as np
import torch
from einops import rearrange
from jaxtyping import Float, Int

from baselines.choice import categorical
from baselines.protocol import Spaces
from data_gen.dataset import Examples
from data_gen.history import History
from dpt.model import tensors
from dpt.model.inputs import Context, Queries
from dpt.model.network import DecisionPretrainedTransformer


class Batch(NamedTuple):
    context: Context
    queries: Queries
    # The distribution of a* at each query.
    targets: Float[torch.Tensor, "batch episode step action"]

    def tokens(self) -> int:
        return self.context[0].numel() + self.queries.states.numel()


def draw_batch(
    data: Examples,
    model: DecisionPretrainedTransformer,
    size: int,
    contexts: int,
    rng: np.random.Generator,
) -> Batch:
    """Draw `size` histories, and one episode of queries for `contexts` prefixes of each."""
    spaces, device = model.config.get_spaces(), model.device
    rows = rng.integers(len(data.optimal), size=size)
    stored = data.context_lengths.shape[1]
    picked = rng.random((size, stored)).argsort(axis=-1)[:, np.arange(contexts) % stored]
    if model.is_tally:
        # A tally cannot be cut short, so each prefix needs its own row.
        rows, picked = rows.repeat(contexts), picked.reshape(-1, 1)
    examples = data.take(rows)
    if model.config.exchangeable_actions and not model.is_tally:
        examples = relabel_actions(examples, rng)

    row = np.arange(len(rows))[:, None]
    lengths = examples.context_lengths[row, picked]
    states = _query_states(data.history, rows, picked.shape[1], spaces, rng)
    if examples.posterior is None:
        optimal = examples.optimal[row[..., None], np.arange(spaces.period), states]
        targets = optimal / optimal.sum(axis=-1, keepdims=True)
    else:
        targets = rearrange(examples.posterior[row, picked], "b e a -> b e 1 a")
    # ξ labels each state with an optimal action, breaking ties at random.
    actions = categorical(targets.reshape(-1, spaces.actions), rng).reshape(states.shape)

    context: Context
    if model.is_tally:
        context = tensors.totals(examples.history.tally(lengths[:, 0], spaces), device)
    else:
        context = tensors.transitions(examples.history, lengths.max(), device)
    queries = Queries(*(tensors.tensor(x, device) for x in (states, actions, lengths)))
    return Batch(context, queries, tensors.tensor(targets, device))


def relabel_actions(examples: Examples, rng: np.random.Generator) -> Examples:
    """Permute each state's actions, which gives an equally likely task and history."""
    tasks, _, states, actions = examples.optimal.shape
    old_label = rng.random((tasks, 1, states, actions)).argsort(axis=-1)
    new_label = old_label[:, 0].argsort(axis=-1)
    history, posterior = examples.history, examples.posterior
    action = new_label[np.arange(tasks)[:, None], history.state, history.action]
    if posterior is not None:
        posterior = np.take_along_axis(posterior, old_label[:, 0], axis=-1)
    optimal = np.take_along_axis(examples.optimal, old_label, axis=-1)
    return Examples(
        history._replace(action=action), optimal, examples.context_lengths, posterior
    )


def _query_states(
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
