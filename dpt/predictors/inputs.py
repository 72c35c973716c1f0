"""From histories to what each network reads: a context, and queries."""

import numpy as np
import torch

from data_gen.history import History
from dpt.networks import tensors
from dpt.networks.distinct import without_repeats
from dpt.networks.inputs import Context, Queries
from dpt.predictors.histories import Histories, Prefixes
from dpt.predictors.models import Predictor


def inputs(model: Predictor, histories: Histories) -> tuple[Context, Queries]:
    network = model.settings
    device = model.device
    features = histories.examples.action_features
    lengths = histories.prefixes
    if network.each_step:
        lengths = lengths + histories.steps[..., 0]
    context, visible = CONTEXTS[str(network.context)](model, histories, lengths)
    left = tensors.episodes_left(histories.problem, lengths)
    shown = None if features is None else histories.at_queries(features)
    queries = tensors.queries(histories.episodes, visible, left, device, shown)
    if network.context == "sequence" and not histories.continues:
        queries = queries._replace(steps=torch.tensor(histories.steps[:, 0, 0], device=device))
    return context, queries


def _tally(
    model: Predictor, histories: Histories, lengths: Prefixes
) -> tuple[Context, Prefixes]:
    tally = histories.examples.history.tally(lengths[:, 0], histories.problem.spaces)
    return tensors.totals(tally, histories.problem, model.device), lengths


def _transitions(
    model: Predictor, histories: Histories, lengths: Prefixes
) -> tuple[Context, Prefixes]:
    """Also returns how much of the context each query may see."""
    spaces = histories.problem.spaces
    window = model.settings.window
    kept = np.minimum(lengths, window * spaces.period) if window else lengths
    history, features = _steps(histories, (lengths - kept)[:, :1] + np.arange(kept.max()))
    if model.settings.distinct:
        history, kept = without_repeats(history, kept, spaces)
    return tensors.transitions(history, kept.max(), model.device, features), kept


def _sequence(
    model: Predictor, histories: Histories, lengths: Prefixes
) -> tuple[Context, Prefixes]:
    """The queries are steps of the history, so it runs through the last of them."""
    end = lengths.max() + histories.steps.shape[-1]
    history, features = _steps(histories, np.arange(end))
    return tensors.transitions(history, end, model.device, features), lengths


def _steps(histories: Histories, times: np.ndarray) -> tuple[History, np.ndarray | None]:
    """Return these steps, and the features of the arms that they took."""
    examples = histories.examples
    row = np.arange(histories.rows)[:, None]
    history = History(*(c[row, times] for c in examples.history))
    features = examples.action_features
    return history, None if features is None else features[row, times, history.action]


CONTEXTS = {"tally": _tally, "transitions": _transitions, "sequence": _sequence}
