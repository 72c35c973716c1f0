"""Some of a family's training tasks, which the explorer's network attends to by likelihood.

Where a few parameters decide a task, the likeliest of them describe it more exactly than a
small network could. Where they do not, the network learns to ignore them.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from dpt.networks.inputs import Evidence

# Evidence is tempered until so many tasks lie within so many nats of the likeliest.
NEIGHBOURS = 8
NATS = 3.0
# No outcome rules a task out.
LEAST_CHANCE = 1e-3


class Retrieved(NamedTuple):
    """The weighted mean of the exemplars."""

    rewards: Float[Tensor, "batch state action"]
    deviations: Float[Tensor, "batch state action"]
    moves: Float[Tensor, "batch state action next_state+1"]
    # The logarithms of the effective number of tasks, and of the temperature.
    breadth: Float[Tensor, "batch 2"]


class Exemplars(nn.Module):
    # For each pair: the log-likelihood's coefficients of its totals, and what is recalled.
    keys: Float[Tensor, "task state action total"]
    values: Float[Tensor, "task state action value"]

    def __init__(self, count: int, states: int, actions: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(count, states, actions, states + 4))
        self.register_buffer("values", torch.zeros(count, states, actions, states + 3))

    def fill(
        self,
        rewards: Float[Tensor, "task state action"],
        variances: Float[Tensor, "task state action"] | None,
        moves: Float[Tensor, "task state action next_state+1"],
    ) -> None:
        """Without variances, the rewards are 0 or 1.

        An exemplar's log-likelihood is linear in each pair's totals: its count n, Σr, Σr², and
        the count of each successor. A key holds the coefficients.
        """
        if variances is None:
            log_success = (rewards + LEAST_CHANCE).log()
            log_failure = (1 - rewards + LEAST_CHANCE).log()
            per_count = log_failure
            per_sum = log_success - log_failure
            per_square = torch.zeros_like(rewards)
        else:
            per_count = -(rewards**2 / variances + variances.log()) / 2
            per_sum = rewards / variances
            per_square = -0.5 / variances
        reward_keys = torch.stack([per_count, per_sum, per_square], dim=-1)
        keys = torch.cat([reward_keys, (moves + LEAST_CHANCE).log()], dim=-1)
        # What all tasks share would only use up digits.
        self.keys.copy_(keys - keys.mean(dim=0))
        moments = torch.stack([rewards, rewards**2], dim=-1)
        self.values.copy_(torch.cat([moments, moves], dim=-1))

    def forward(self, seen: Evidence) -> Retrieved:
        """Average the exemplars, with the weights softmax(log-likelihood / temperature)."""
        moments = [torch.ones_like(seen.means), seen.means, seen.means**2 + seen.deviations**2]
        totals = seen.counts[..., None] * torch.stack(moments, dim=-1)
        totals = torch.cat([totals, seen.next_counts, seen.terminal[..., None].float()], dim=-1)
        log_likelihoods = totals.flatten(1) @ self.keys.flatten(1).T

        nearest = log_likelihoods.topk(NEIGHBOURS).values
        best = nearest[:, :1]
        temperature = ((best - nearest[:, -1:]) / NATS).clamp(min=1)
        # The floor keeps out numbers so small that processors multiply them slowly.
        weights = ((log_likelihoods - best) / temperature).clamp(min=-30).softmax(dim=-1)

        means = (weights @ self.values.flatten(1)).unflatten(1, self.values.shape[1:])
        rewards = means[..., 0]
        squares = means[..., 1]
        moves = means[..., 2:]
        deviations = (squares - rewards**2).clamp(min=0).sqrt()
        effective_tasks = 1 / (weights**2).sum(dim=-1, keepdim=True)
        breadth = torch.cat([effective_tasks, temperature], dim=-1).log()
        return Retrieved(rewards, deviations, moves, breadth)
