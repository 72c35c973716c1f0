"""The generalist's network. It names no state or action, so it reads an MDP of any shape.

Its predictions are mixtures of what the tally itself offers: where a state's other actions
have led, say, or what the same action has paid elsewhere. They keep their meaning at any size.
"""

from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import gelu

from dpt.methods.generalist.analogies import Links, alongside, analogies, links
from dpt.methods.generalist.settings import GeneralistNetwork
from dpt.networks.blocks import OutputLinear, initialise, normalise
from dpt.networks.inputs import Evidence, count_features
from dpt.networks.pretrained import StoredModel
from dpt.planning.network import (
    HEAVIEST,
    LEAST_VARIANCE,
    ByPair,
    ExplorerConfig,
    Layer,
    Pairs,
    Prediction,
)

# In its units, rewards lie within ±1, and their means usually differ by about this.
SPREAD = 0.1
# For each task: the least and the most reward, whether those are known, and whether it can end.
Told = Float[Tensor, "batch 4"]
ByState = Float[Tensor, "batch state"]
Frequencies = Float[Tensor, "batch state action next_state"]
# The head's outputs: places to move to, rewards to expect, kinds of noise, and the others.
PLACES = 12
VALUES = 11
NOISES = 4
OTHERS = 4


class GeneralistConfig(ExplorerConfig):
    model_type = "decision_pretrained_generalist"
    network_type = GeneralistNetwork

    def __init__(
        self, *args: Any, temperament: list[list[float]] | None = None, **kwargs: Any
    ) -> None:
        # By circumstance: what it adds to the logarithm of each of the planner's factors.
        self.temperament = temperament
        super().__init__(*args, **kwargs)


class Generalist(StoredModel):
    config: GeneralistConfig
    config_class = GeneralistConfig
    main_input_name = "seen"

    def __init__(self, config: GeneralistConfig) -> None:
        super().__init__(config)
        settings = config.settings
        self.settings = settings
        width = settings.width
        self.statistics = nn.Linear(24, width)
        self.analogy_statistics = nn.Linear(8, width)
        self.nearby_statistics = nn.Linear(12, width)
        self.state_statistics = nn.Linear(7, width)
        self.task_statistics = nn.Linear(25, width)
        self.combine = nn.Linear(width, width)
        self.summaries = nn.ModuleList(
            nn.Linear(2 * width + 2, width) for _ in range(settings.layers)
        )
        self.layers = nn.ModuleList(
            Layer(width, settings.heads, has_moves=True) for _ in range(settings.layers)
        )
        self.head = OutputLinear(width, PLACES + VALUES + NOISES + OTHERS)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        initialise(module)

    def matrices(self) -> list[nn.Parameter]:
        parts = self.layers, self.summaries, self.combine
        return [weight for part in parts for weight in part.parameters() if weight.ndim == 2]

    def forward(self, seen: Evidence, told: Told) -> Prediction:
        tried = (seen.counts > 0).float()
        frequencies = seen.next_counts / seen.counts.clamp(min=1)[..., None]
        sources = frequencies.sum(dim=(1, 2))
        arrivals = seen.next_counts.sum(dim=(1, 2))
        # A state that was left more often than it was reached is where episodes start.
        starts = (seen.counts.sum(dim=2) - arrivals).clamp(min=0)
        is_met = (sources > 0) | (starts > 0) | seen.terminal[..., 0]

        pairs = self.statistics(_pair_features(seen, frequencies, told))
        pairs = (
            pairs
            + self.state_statistics(_state_features(seen, sources, starts, is_met))[:, :, None]
        )
        pairs = pairs + self.task_statistics(_task_features(seen, is_met, told))[:, None, None]
        guesses = analogies(frequencies)
        support = guesses.sum(dim=-1)
        guesses = guesses / support[..., None].clamp(min=1e-6)
        pairs = pairs + self.analogy_statistics(
            _analogy_features(guesses, support, frequencies)
        )
        linked = links(frequencies)
        beside = alongside(linked, frequencies, seen.means)
        pairs = pairs + self.nearby_statistics(_nearby_features(beside, seen.means, tried))
        pairs = pairs + self.combine(gelu(pairs))
        moves = frequencies.flatten(1, 2)
        origins = moves.mT / (sources[..., None] + 0.1)
        tries = tried.sum(dim=1)[..., None]
        for summary, layer in zip(self.summaries, self.layers, strict=True):
            # What each action has done wherever it was tried, and what all have.
            totals = (gelu(pairs) * tried[..., None]).sum(dim=1)
            overall = totals.sum(dim=1, keepdim=True) / (tries.sum(dim=1, keepdim=True) + 1)
            parts = (
                totals / (tries + 1),
                overall.expand_as(totals),
                tries / (tries + 1),
                tries / (tries + 8),
            )
            pairs = layer(pairs + summary(torch.cat(parts, dim=-1))[:, None], moves, origins)

        places, values, noises, others = self.head(normalise(pairs)).split(
            [PLACES, VALUES, NOISES, OTHERS], dim=-1
        )
        typical, doubt, spare_doubt, move_weight = others.clamp(-15, 12).unbind(dim=-1)
        expected = _moves(places, frequencies, linked, guesses, starts, is_met, told)
        candidates = _rewards(
            seen, tried * typical.sigmoid(), frequencies, linked, expected, told
        )
        shares = values.softmax(dim=-1)
        reward = (shares * candidates).sum(dim=-1)
        floor = LEAST_VARIANCE * SPREAD**2
        largest = _largest(seen.means.abs())
        variance = doubt.exp() * (shares * (candidates - reward[..., None]) ** 2).sum(dim=-1)
        variance = variance + (spare_doubt - 3).exp() * (largest**2 + 1e-3) + floor
        spreads = seen.deviations**2
        pooled = _mean(spreads, (seen.counts - 1).clamp(0, 10), (1, 2))
        kinds = _stacked(spreads, pooled, reward.detach().abs() * 0.3, 0.03 * largest**2 + 1e-3)
        noise = ((noises.clamp(-15, 8) - 1).exp() * kinds).sum(dim=-1) + floor
        weights = (
            1 / (ratio + 1 / HEAVIEST) for ratio in (variance / noise, (-move_weight).exp())
        )
        return Prediction(reward, next(weights), next(weights), noise, expected)


def _moves(
    logits: Pairs,
    frequencies: Frequencies,
    linked: Links,
    guesses: Float[Tensor, "batch state action 2 next_state"],
    starts: ByState,
    is_met: Bool[Tensor, "batch state"],
    told: Told,
) -> Float[Tensor, "batch state action next_state+1"]:
    """Mix the places to which a pair may lead, leaving out those that do not exist."""
    eye = torch.eye(starts.shape[1], device=starts.device)
    onward = frequencies.sum(dim=2) * (1 - eye)
    nearby = _stacked(eye, onward, onward.mT, (linked @ linked) * (1 - eye))
    # A hub is where several states have led: by any action, or by this one.
    hubs = (frequencies * (1 - eye[:, None])).sum(dim=1)
    anywhere = _stacked(hubs.sum(dim=1) ** 3, starts, is_met.float(), (~is_met).float())
    parts = [nearby.mT, anywhere.mT, hubs**3]
    totals = [part.sum(dim=-1, keepdim=True) for part in parts]
    nearby, anywhere, hubs = (
        p / t.clamp(min=1e-20) for p, t in zip(parts, totals, strict=True)
    )
    exists = [totals[0].mT, totals[1].mT[:, None], totals[2][:, None]]
    exists.append(guesses.sum(dim=-1) - 0.99)
    exists.append((told[:, 3:] * (frequencies.sum(dim=(2, 3)) == 0))[..., None, None])
    possible = torch.cat([(x > 0).expand(*logits.shape[:3], -1) for x in exists], dim=-1)
    shares = logits.clamp(-20, 20).masked_fill(~possible, -torch.inf).softmax(dim=-1)
    moves = shares[..., :4] @ nearby + shares[..., 8:9] * hubs[:, None]
    moves = moves + (shares[..., 4:8].flatten(1, 2) @ anywhere).view_as(moves)
    moves = (
        moves + shares[..., 9:10] * guesses[..., 0, :] + shares[..., 10:11] * guesses[..., 1, :]
    )
    return torch.cat([moves, shares[..., 11:]], dim=-1)


def _rewards(
    seen: Evidence,
    weights: ByPair,
    frequencies: Frequencies,
    linked: Links,
    expected: Tensor,
    told: Told,
) -> Float[Tensor, "batch state action value"]:
    """The values of which a pair's prior mean is a mixture."""
    means = seen.means
    flat = frequencies.flatten(1, 2)
    arriving = (means.flatten(1)[:, None] @ flat) / (flat.sum(dim=1, keepdim=True) + 1e-6)
    leads = expected[..., :-1].detach().flatten(1, 2)
    overall = _mean(means, weights, (1, 2))
    arriving = torch.where(flat.sum(dim=1, keepdim=True) > 0, arriving, overall)
    alike = _mean(means, weights, (1,), overall)
    tried = (seen.counts > 0).float()
    return _stacked(
        means,
        _mean(means, weights, (2,), overall),
        alike,
        (linked @ means + 1e-3 * alike) / (linked @ tried + 1e-3),
        overall,
        (leads @ arriving.mT).view_as(means),
        _largest(means),
        -_largest(-means),
        *told[:, :2, None, None].unbind(dim=1),
        0 * overall,
    )


def _pair_features(seen: Evidence, frequencies: Frequencies, told: Told) -> Tensor:
    counts = seen.counts
    means = seen.means
    tried = (seen.counts > 0).float()
    repeated = (counts > 1).float()
    trusted = counts / (counts + 2)
    repeats = (seen.next_counts * (seen.next_counts - 1)).sum(dim=-1)
    overall = _mean(means, tried, (1, 2))
    best = _largest(means.abs())
    features = _stacked(
        *(tried, repeated, seen.terminal.float(), tried * (means == 0)),
        *(2 * means, 2 * means * trusted, _signed_log(means), _signed_log(seen.deviations)),
        tried * _signed_log(means - overall),
        means / (best + 1e-9),
        tried * _signed_log(told[:, 1, None, None] - means),
        _sizes(seen).abs(),
        repeated * (seen.deviations < 1e-4),
        frequencies.diagonal(dim1=1, dim2=3).mT,
        frequencies.amax(dim=-1),
        repeats / (counts * (counts - 1)).clamp(min=1),
        (seen.next_counts > 0).sum(dim=-1).clamp(min=1).log(),
        (seen.next_counts == 1).sum(dim=-1) / counts.clamp(min=1),
    )
    return torch.cat([features, 2 * count_features(counts)], dim=-1)


def _analogy_features(guesses: Tensor, support: Tensor, frequencies: Frequencies) -> Tensor:
    """How strong each guess is and, where the pair has been tried, how right."""
    strength = support.clamp(max=2)
    tried = frequencies.sum(dim=-1, keepdim=True)
    overlap = guesses.minimum(frequencies[..., None, :]).sum(dim=-1)
    parts = (
        strength,
        guesses.amax(dim=-1),
        2 * strength * overlap,
        2 * strength * (tried - overlap),
    )
    return torch.cat(parts, dim=-1)


def _nearby_features(beside: Tensor, means: ByPair, tried: ByPair) -> Tensor:
    support = beside[..., :1]
    reward = beside[..., 1:2]
    contrast = _signed_log(reward - _mean(means, tried, (1, 2))[..., None, None])
    trust = support / (support + 0.5)
    parts = trust, trust * contrast, trust * contrast.abs(), 2 * trust * beside[..., 1:]
    return torch.cat(parts, dim=-1).flatten(-2)


def _state_features(
    seen: Evidence, sources: ByState, starts: ByState, is_met: Bool[Tensor, "batch state"]
) -> Tensor:
    visits = seen.counts.sum(dim=2)
    is_tried = (seen.counts > 0).float()
    return _stacked(
        *(is_met.float(), (starts > 0).float(), is_tried.mean(dim=2), is_tried.amax(dim=2)),
        *(sources / (sources + 4), visits / (visits + 4), visits / (visits + 64)),
    )


def _task_features(seen: Evidence, is_met: Bool[Tensor, "batch state"], told: Told) -> Tensor:
    (_, states, actions) = seen.counts.shape
    counts = seen.counts.flatten(1)
    means = seen.means.flatten(1)
    met = is_met.sum(dim=1)
    tried, repeated, paying = ((x > 0).sum(dim=1) for x in (counts, counts - 1, means.abs()))
    forked = ((seen.next_counts > 0).sum(dim=-1) > 1).sum(dim=(1, 2))
    noisy = (seen.deviations > 1e-4).sum(dim=(1, 2))
    terminal = seen.terminal[..., 0].sum(dim=1)
    sizes = met, states - met, tried, repeated, paying, forked, noisy, terminal
    return _stacked(
        *told.unbind(dim=1),
        *(_signed_log(told[:, 0]), _signed_log(told[:, 1])),
        *(2 * size / (size + 1) - 1 for size in (paying, forked, noisy, terminal)),
        *(size.clamp(max=300).log1p() / 3 for size in sizes[:5]),
        *(
            met / states,
            tried / (met * actions + 1),
            paying / (tried + 1),
            forked / (repeated + 1),
        ),
        *(means.amax(dim=1), means.amin(dim=1), _signed_log(means.amax(dim=1))),
        # How far the most that a pair has paid falls short of the most that one can.
        _signed_log((told[:, 1] - _sizes(seen).flatten(1).amax(dim=1)).clamp(min=0)),
        *(0 * met + 2 / size for size in (states, actions)),
    )


def _sizes(seen: Evidence) -> ByPair:
    """With rewards of one size or none, this is that size."""
    sizes = (seen.means**2 + seen.deviations**2) / (seen.means.abs() + 1e-6)
    return sizes.clamp(max=2).copysign(seen.means)


def _mean(
    values: ByPair, weights: ByPair, axes: tuple[int, ...], otherwise: Tensor | float = 0.0
) -> Float[Tensor, "batch _state _action"]:
    total = (values * weights).sum(dim=axes, keepdim=True) + 1e-6 * otherwise
    return total / (weights.sum(dim=axes, keepdim=True) + 1e-6)


def _largest(values: ByPair) -> Float[Tensor, "batch 1 1"]:
    return values.amax(dim=(1, 2), keepdim=True)


def _signed_log(values: Tensor) -> Tensor:
    return torch.asinh(300 * values) / 4


def _stacked(*parts: Tensor) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*parts), dim=-1)
