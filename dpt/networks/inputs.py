"""The model's inputs, and the features that the encodings share. Rewards are normalised."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int, Shaped
from torch import Tensor


class Transitions(NamedTuple):
    """A context in the `transitions` encoding: a `History`, as tensors."""

    state: Shaped[Tensor, "batch time *observation"]
    action: Int[Tensor, "batch time"]
    reward: Float[Tensor, "batch time"]
    next_state: Shaped[Tensor, "batch time *observation"]
    # Of the action that was taken.
    action_features: Float[Tensor, "batch time feature"] | None = None

    @property
    def tokens(self) -> int:
        return self.action.numel()


class Totals(NamedTuple):
    """A context in the `tally` or `graph` encoding, and what is known of the run."""

    counts: Float[Tensor, "batch state action"]
    reward_sums: Float[Tensor, "batch state action"]
    next_counts: Float[Tensor, "batch state action next_state"]
    # Counting the coming one.
    episodes_left: Float[Tensor, " batch"]
    horizon: int

    @property
    def tokens(self) -> int:
        return self.counts.numel()


Context = Transitions | Totals


class Evidence(NamedTuple):
    """The explorer's context. A terminal state's pairs have no counts."""

    counts: Float[Tensor, "batch state action"]
    # Of the rewards.
    means: Float[Tensor, "batch state action"]
    deviations: Float[Tensor, "batch state action"]
    next_counts: Float[Tensor, "batch state action next_state"]
    terminal: Bool[Tensor, "batch state action"]

    @property
    def tokens(self) -> int:
        return self.counts.numel()


class Queries(NamedTuple):
    """Episodes to be played. Step h sees its own state, and the earlier steps as ξ."""

    states: Shaped[Tensor, "batch episode step *observation"]
    # The last step's action and reward are never read.
    actions: Int[Tensor, "batch episode step"]
    # How many transitions each episode knows of. A tally holds exactly that many.
    context_lengths: Int[Tensor, "batch episode"]
    # Counting this one.
    episodes_left: Float[Tensor, "batch episode"]
    rewards: Float[Tensor, "batch episode step"] | None = None
    action_features: Float[Tensor, "batch episode step action feature"] | None = None
    # In the paper's layout a row asks about one state, at this step of an episode.
    steps: Int[Tensor, " batch"] | None = None

    @property
    def tokens(self) -> int:
        return self.actions.numel()


Logits = Float[Tensor, "batch episode step action"]


class Answer(NamedTuple):
    logits: Logits
    # The queries' final tokens, from which a critic can read values.
    hidden: Float[Tensor, "batch episode step width"]


COUNT_FEATURES = 6


def count_features(counts: Float[Tensor, "*batch"]) -> Float[Tensor, "*batch 6"]:
    """Describe a count n as n/(n + k), for k = 1, 4, …, 1024.

    Together these follow log n, but they level off, so a run longer than any in
    training still gives familiar inputs.
    """
    n = counts[..., None]
    k = 4.0 ** torch.arange(COUNT_FEATURES, device=counts.device)
    return n / (n + k)


def one_hot(index: Int[Tensor, "*batch"], size: int) -> Float[Tensor, "*batch size"]:
    return (index[..., None] == torch.arange(size, device=index.device)).float()


def previous(values: Float[Tensor, "b e step f"]) -> Float[Tensor, "b e step f"]:
    """Shift along the episode, with zeros at its first step."""
    return torch.nn.functional.pad(values, (0, 0, 1, 0))[:, :, :-1]
