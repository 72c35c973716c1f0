"""What the generalist's network reads of a tally. Each feature is of the order of one."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from dpt.methods.generalist.analogies import Moves
from dpt.methods.generalist.units import Told
from dpt.networks.inputs import Evidence, count_features
from dpt.planning.network import ByPair

ByState = Float[Tensor, "batch state"]
PairFeatures = Float[Tensor, "batch state action feature"]
# Rewards that deviate by less than this have no noise.
NOISELESS = 1e-4


def of_pairs(seen: Evidence, frequencies: Moves, told: Told) -> PairFeatures:
    counts = seen.counts
    means = seen.means
    tried = (counts > 0).float()
    repeated = (counts > 1).float()
    flags = [tried, repeated, seen.terminal.float(), tried * (means == 0)]

    shrinkage = counts / (counts + 2)
    rewards = [
        2 * means,
        2 * means * shrinkage,
        _signed_log(means),
        _signed_log(seen.deviations),
        tried * _signed_log(means - weighted_mean(means, tried, (1, 2))),
        means / (largest(means.abs()) + 1e-9),
        tried * _signed_log(told.most_reward[:, None, None] - means),
        _reward_sizes(seen).abs(),
        repeated * (seen.deviations < NOISELESS),
    ]

    stays = frequencies.diagonal(dim1=1, dim2=3).mT
    likeliest = frequencies.amax(dim=-1)
    # The chance that two tries agree.
    collisions = (seen.next_counts * (seen.next_counts - 1)).sum(dim=-1)
    agreement = collisions / (counts * (counts - 1)).clamp(min=1)
    successors = (seen.next_counts > 0).sum(dim=-1).clamp(min=1)
    # Good and Turing's estimate of the chance of a new successor.
    unseen = (seen.next_counts == 1).sum(dim=-1) / counts.clamp(min=1)
    moves = [stays, likeliest, agreement, successors.log(), unseen]
    return torch.cat([stacked(*flags, *rewards, *moves), 2 * count_features(counts)], dim=-1)


def of_analogies(
    guesses: Float[Tensor, "batch state action 2 next_state"],
    support: Float[Tensor, "batch state action 2"],
    frequencies: Moves,
) -> PairFeatures:
    """How strong each guess is and, where the pair has been tried, how right."""
    strength = support.clamp(max=2)
    tried = frequencies.sum(dim=-1, keepdim=True)
    overlap = guesses.minimum(frequencies[..., None, :]).sum(dim=-1)
    right = 2 * strength * overlap
    wrong = 2 * strength * (tried - overlap)
    return torch.cat([strength, guesses.amax(dim=-1), right, wrong], dim=-1)


def of_neighbours(
    beside: Float[Tensor, "batch state action 2 4"], means: ByPair, tried: ByPair
) -> PairFeatures:
    """`beside` is what `alongside` gives."""
    support, reward, stays, to_hubs = beside.unbind(dim=-1)
    contrast = _signed_log(reward - weighted_mean(means, tried, (1, 2))[..., None])
    trust = support / (support + 0.5)
    return stacked(
        trust,
        trust * contrast,
        trust * contrast.abs(),
        2 * trust * reward,
        2 * trust * stays,
        2 * trust * to_hubs,
    ).flatten(-2)


def of_states(
    seen: Evidence, sources: ByState, starts: ByState, is_met: Bool[Tensor, "batch state"]
) -> Float[Tensor, "batch state feature"]:
    visits = seen.counts.sum(dim=2)
    tried = (seen.counts > 0).float()
    return stacked(
        is_met.float(),
        (starts > 0).float(),
        tried.mean(dim=2),
        tried.amax(dim=2),
        sources / (sources + 4),
        visits / (visits + 4),
        visits / (visits + 64),
    )


def of_task(
    seen: Evidence, is_met: Bool[Tensor, "batch state"], told: Told
) -> Float[Tensor, "batch feature"]:
    _, states, actions = seen.counts.shape
    # Numbers of states.
    met = is_met.sum(dim=1)
    terminal = seen.terminal[..., 0].sum(dim=1)
    # Numbers of pairs.
    tried = (seen.counts > 0).sum(dim=(1, 2))
    repeated = (seen.counts > 1).sum(dim=(1, 2))
    paying = (seen.means != 0).sum(dim=(1, 2))
    stochastic = ((seen.next_counts > 0).sum(dim=-1) > 1).sum(dim=(1, 2))
    noisy = (seen.deviations > NOISELESS).sum(dim=(1, 2))

    bounds = [_signed_log(told.least_reward), _signed_log(told.most_reward)]
    any_seen = [2 * n / (n + 1) - 1 for n in (paying, stochastic, noisy, terminal)]
    sizes = [n.clamp(max=300).log1p() / 3 for n in (met, states - met, tried, repeated, paying)]
    shares = [
        met / states,
        tried / (met * actions + 1),
        paying / (tried + 1),
        stochastic / (repeated + 1),
    ]
    best = seen.means.amax(dim=(1, 2))
    worst = seen.means.amin(dim=(1, 2))
    # How far the most that a pair has paid falls short of the most that one can.
    shortfall = (told.most_reward - _reward_sizes(seen).amax(dim=(1, 2))).clamp(min=0)
    rewards = [best, worst, _signed_log(best), _signed_log(shortfall)]
    shape = [torch.full_like(best, 2 / states), torch.full_like(best, 2 / actions)]
    return stacked(*told, *bounds, *any_seen, *sizes, *shares, *rewards, *shape)


def weighted_mean(
    values: ByPair, weights: ByPair, axes: tuple[int, ...], otherwise: Tensor | float = 0.0
) -> Float[Tensor, "batch _state _action"]:
    total = (values * weights).sum(dim=axes, keepdim=True) + 1e-6 * otherwise
    return total / (weights.sum(dim=axes, keepdim=True) + 1e-6)


def largest(values: ByPair) -> Float[Tensor, "batch 1 1"]:
    return values.amax(dim=(1, 2), keepdim=True)


def stacked(*parts: Tensor) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*parts), dim=-1)


def _reward_sizes(seen: Evidence) -> ByPair:
    """E[r²] / E[r]. If a pair pays one amount or nothing, this is that amount."""
    sizes = (seen.means**2 + seen.deviations**2) / (seen.means.abs() + 1e-6)
    return sizes.clamp(max=2).copysign(seen.means)


def _signed_log(values: Tensor) -> Tensor:
    return torch.asinh(300 * values) / 4
