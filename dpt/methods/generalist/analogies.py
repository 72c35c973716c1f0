"""What a pair would do if actions meant the same everywhere, as they do on a grid."""

import torch
from einops import einsum
from jaxtyping import Float
from torch import Tensor

from dpt.methods.generalist.settings import MOST_ANALOGY_WORK

Moves = Float[Tensor, "batch state action next_state"]
Links = Float[Tensor, "batch state other_state"]


def links(frequencies: Moves) -> Links:
    """How surely one state has led to another, or the other way."""
    eye = torch.eye(frequencies.shape[1], device=frequencies.device)
    onward = frequencies.sum(dim=2) * (1 - eye)
    return (onward + onward.mT).clamp(max=1)


def alongside(
    linked: Links, frequencies: Moves, rewards: Float[Tensor, "batch state action"]
) -> Float[Tensor, "batch state action 2 4"]:
    """What the same action did one link away, and two, since walls and cliffs run on.

    That is in how many states it was tried, and its mean reward, chance of staying, and chance
    of reaching a state with many links.
    """
    hubs = linked.sum(dim=-1) / (linked.sum(dim=-1) + 8)
    stays = frequencies.diagonal(dim1=1, dim2=3).mT
    to_hubs = (frequencies * hubs[:, None, None]).sum(dim=-1)
    own = torch.stack([frequencies.sum(dim=-1), rewards, stays, to_hubs], dim=-1).flatten(2)
    # A hub is no one's neighbour.
    near = linked * (1 - hubs[:, None]) ** 2
    first = near @ own
    second = near @ first - (near * near.mT).sum(dim=-1, keepdim=True) * own
    totals = torch.stack([x.unflatten(-1, (-1, 4)) for x in (first, second)], dim=-2)
    support = totals[..., :1].clamp(min=0)
    return torch.cat([support, totals[..., 1:] / (support + 1e-3)], dim=-1)


def analogies(frequencies: Moves) -> Float[Tensor, "batch state action 2 next_state"]:
    """Return two guesses, whose sums say how much supports them."""
    _, states, actions, _ = frequencies.shape
    moves = frequencies * (1 - torch.eye(states, device=frequencies.device)[:, None])
    is_affordable = actions**2 * states**3 <= MOST_ANALOGY_WORK
    parallel = _parallel(moves) if is_affordable else torch.zeros_like(moves)
    return torch.stack([_backward(moves, frequencies.sum(dim=-1)), parallel], dim=-2)


def _backward(moves: Moves, tried: Float[Tensor, "batch state action"]) -> Moves:
    """Back to where the agent came from, as often as this action has undone that one."""
    undone = einsum(moves, moves, "b s first n, b n second s -> b first second")
    chances = einsum(moves.sum(dim=1), tried, "b first n, b n second -> b first second")
    return einsum(
        undone / (chances + 0.5), moves, "b first second, b n first s -> b s second n"
    )


def _parallel(moves: Moves) -> Moves:
    """If some other action led here from p, do the two in the opposite order from p."""
    guesses = torch.zeros_like(moves)
    for action, other in enumerate(moves.unbind(dim=2)):
        # From p: each action, and then the other one.
        swapped = (moves.flatten(1, 2) @ other).view_as(moves)
        # The same, listed under the state that the other action reaches from p.
        guess = (other.mT @ swapped.flatten(2)).view_as(moves)
        guess[:, :, action] = 0
        guesses += guess
    return guesses
