"""The explorer's network: from a tally, it predicts the task and its own error."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import gelu

from dpt.methods.explorer.exemplars import Exemplars, Retrieved
from dpt.methods.explorer.own_layers import OwnLayers
from dpt.networks.blocks import OutputLinear, initialise, normalise
from dpt.networks.inputs import COUNT_FEATURES, Evidence, count_features
from dpt.networks.pretrained import StoredModel, stored_weights
from dpt.planning.network import (
    LEAST_VARIANCE,
    ByPair,
    ExplorerConfig,
    Layer,
    Pairs,
    Prediction,
    prior_weight,
)
from dpt.planning.settings import BUILT_IN
from dpt.runtime.devices import seeded

FEATURES = 2 * COUNT_FEATURES + 5
POINTER_CHANNELS = 16


class Head(NamedTuple):
    """The numbers that the head gives for each pair."""

    # The correction of its mean reward, and that prediction's variance.
    reward: ByPair
    log_variance: ByPair
    # The variance of one reward.
    log_noise: ByPair
    log_move_weight: ByPair
    # Logits of staying in the state, and of its being terminal.
    stay: ByPair
    end: ByPair
    # Logits of the exemplars' share in the first guess.
    reward_trust: ByPair
    move_trust: ByPair


SCALARS = len(Head._fields)


class Explorer(StoredModel):
    """One token for each state and action."""

    config: ExplorerConfig
    config_class = ExplorerConfig
    main_input_name = "seen"
    # The family's mean task. Exchangeable actions share one.
    usual_moves: Float[Tensor, "state action next_state+1"]
    usual_rewards: Float[Tensor, "state action"]
    # Of all its mean rewards: their mean and standard deviation, and the noise's variance.
    units: Float[Tensor, "3"]

    def __init__(self, config: ExplorerConfig, trust: Collection[str] = ()) -> None:
        super().__init__(config)
        spaces = config.get_spaces()
        settings = config.settings
        settings.require_trust(trust)
        self.settings = settings
        width = settings.width
        states = spaces.states
        actions = 1 if config.exchangeable_actions else spaces.actions
        self.register_buffer("usual_moves", torch.ones(states, actions, states + 1))
        self.register_buffer("usual_rewards", torch.full((states, actions), 0.5))
        self.register_buffer("units", torch.tensor([0.5, 0.3, 0.1]))
        self.statistics = nn.Linear(FEATURES, width)
        self.action = nn.Embedding(actions, width)
        self.state = nn.Embedding(states, width)
        self.pair = nn.Embedding(states * actions, 2 * width)
        self.combine = nn.Linear(width, width)
        self.layers = nn.ModuleList()
        if settings.network == BUILT_IN:
            for _ in range(settings.layers):
                self.layers.append(Layer(width, settings.heads, has_moves=states > 1))
        self.head = OutputLinear(width, SCALARS + POINTER_CHANNELS)
        self.target = nn.Linear(width, POINTER_CHANNELS)
        self.successor = OutputLinear(width, states)
        if config.exemplars:
            self.exemplars = Exemplars(config.exemplars, states, actions)
            self.recollection = nn.Linear(7, width)
        self.post_init()
        # Last, so that they keep their own first weights.
        if settings.network != BUILT_IN:
            self.layers.append(OwnLayers(settings))

    @classmethod
    def load(cls, folder: Path, trust: Collection[str]) -> Self:
        """`from_pretrained` would leave the user's unsaved buffers empty."""
        config = ExplorerConfig.from_pretrained(folder)
        config.settings.require_trust(trust)
        with seeded(0):
            model = cls(config, trust)
        return model.with_weights(stored_weights(folder), f"checkpoint {folder}")

    def _init_weights(self, module: nn.Module) -> None:
        initialise(module)

    def matrices(self) -> list[nn.Parameter]:
        weights = (*self.layers.parameters(), *self.combine.parameters())
        return [weight for weight in weights if weight.ndim == 2]

    def forward(
        self, seen: Evidence, identities: Float[Tensor, " batch"] | None = None
    ) -> Prediction:
        """In the rows where `identities` is zero, a token is not told which pair it is."""
        if identities is None:
            identities = self.units.new_full((1,), self.config.identities)
        identities = identities[:, None, None, None]
        states = seen.counts.shape[1]
        frequencies = seen.next_counts / seen.counts.clamp(min=1)[..., None]

        gain, shift = self.pair.weight.unflatten(0, (states, -1)).chunk(2, dim=-1)
        pairs = self.statistics(self._features(seen, frequencies))
        pairs = pairs + self.action.weight + identities * (pairs * gain + shift)
        retrieved = self.exemplars(seen) if self.config.exemplars else None
        if retrieved:
            pairs = pairs + self.recollection(self._agreement(seen, frequencies, retrieved))

        moves = None
        arrivals = None
        if states > 1:
            # Where each pair probably leads.
            next_counts = seen.next_counts + self.usual_moves[..., :-1]
            moves = (next_counts / (seen.counts[..., None] + 1)).flatten(1, 2)
            # Which pairs were seen to lead to each state.
            arrivals = frequencies.flatten(1, 2).mT
            arrivals = arrivals / (arrivals.sum(dim=-1, keepdim=True) + 0.1)
            pairs = pairs + identities * (frequencies @ (3 * self.state.weight))

        pairs = pairs + self.combine(gelu(pairs))
        for layer in self.layers:
            pairs = layer(pairs, moves, arrivals)
        return self._predict(normalise(pairs), identities, retrieved)

    def _predict(
        self,
        pairs: Pairs,
        identities: Float[Tensor, "#batch 1 1 1"],
        retrieved: Retrieved | None,
    ) -> Prediction:
        """The outputs correct a first guess: the family's mean task, or the exemplars'."""
        _, states, actions, _ = pairs.shape
        centre, spread, usual_noise = self.units
        scalars, queries = self.head(pairs).split([SCALARS, POINTER_CHANNELS], dim=-1)
        head = Head(*scalars.unbind(dim=-1))

        rewards = centre.lerp(self.usual_rewards, identities[..., 0])
        moves = self.usual_moves
        reward_unit = spread
        if retrieved:
            reward_trust = (head.reward_trust + 2).sigmoid()
            move_trust = (head.move_trust + 2).sigmoid()
            rewards = rewards.lerp(retrieved.rewards, reward_trust)
            moves = moves.lerp(retrieved.moves, 0.999 * move_trust[..., None])
            reward_unit = spread.lerp(retrieved.deviations + 0.02 * spread, reward_trust)

        # A pair points to its successors, as attention's queries do to keys.
        keys = self.target(pairs.mean(dim=2))
        logits = (queries.flatten(1, 2) @ keys.mT).unflatten(1, (states, actions))
        logits = logits + identities * self.successor(pairs)
        own_state = torch.eye(states, device=logits.device)[:, None]
        logits = logits + head.stay[..., None] * own_state
        logits = torch.cat([logits, head.end[..., None]], dim=-1) + moves.log()

        floor = LEAST_VARIANCE * spread**2
        variance = reward_unit**2 * _exp(head.log_variance) + floor
        noise = usual_noise * _exp(head.log_noise) + floor
        return Prediction(
            reward=rewards + reward_unit * head.reward,
            reward_weight=prior_weight(variance / noise),
            move_weight=prior_weight(_exp(-head.log_move_weight)),
            noise=noise,
            moves=logits.softmax(dim=-1),
        )

    def _agreement(
        self,
        seen: Evidence,
        frequencies: Float[Tensor, "batch state action next_state"],
        retrieved: Retrieved,
    ) -> Float[Tensor, "batch state action 7"]:
        """What the exemplars say of each pair, and how well that fits its own tally."""
        centre, spread, noise = self.units
        moves = retrieved.moves[..., :-1]
        precision = seen.counts / (noise + 1e-2 * spread**2)
        z_score = (seen.means - retrieved.rewards) * precision.sqrt()
        overlap = ((frequencies - moves) * moves).sum(dim=-1) * seen.counts.sqrt()
        distance = ((frequencies - moves) ** 2).sum(dim=-1) * seen.counts
        features = [
            (retrieved.rewards - centre) / spread,
            (retrieved.deviations / spread + 0.01).log() / 2,
            z_score.asinh(),
            overlap.asinh(),
            distance.asinh(),
        ]
        breadth = retrieved.breadth[:, None, None].expand(*seen.counts.shape, 2) / 3
        return torch.cat([torch.stack(features, dim=-1), breadth], dim=-1)

    def _features(
        self, seen: Evidence, frequencies: Float[Tensor, "batch state action next_state"]
    ) -> Float[Tensor, "batch state action feature"]:
        centre, spread, noise = self.units
        counts = count_features(seen.counts)
        standardised = (seen.means - centre) / spread
        rewards = 2 * torch.asinh(standardised[..., None] * counts)
        deviation = torch.asinh(seen.deviations / (noise + spread**2).sqrt())
        stays = frequencies.diagonal(dim1=1, dim2=3).mT
        likeliest_move = frequencies.amax(dim=-1)
        is_tried = (seen.counts > 0).float()
        others = [deviation, stays, likeliest_move, is_tried, seen.terminal.float()]
        return torch.cat([2 * counts, rewards, torch.stack(others, dim=-1)], dim=-1)


def _exp(logarithm: Tensor) -> Tensor:
    """The cap keeps it finite."""
    return logarithm.clamp(max=12).exp()
