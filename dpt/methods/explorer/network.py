"""The explorer's network: from a tally, it predicts the task and its own error."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import gelu

from dpt.methods.explorer.exemplars import Exemplars, Recollection
from dpt.networks.blocks import OutputLinear, initialise, normalise
from dpt.networks.inputs import COUNT_FEATURES, Evidence, count_features
from dpt.networks.pretrained import StoredModel
from dpt.planning.network import (
    HEAVIEST,
    LEAST_VARIANCE,
    ExplorerConfig,
    Layer,
    Pairs,
    Prediction,
)

FEATURES = 2 * COUNT_FEATURES + 5
POINTER_CHANNELS = 16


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

    def __init__(self, config: ExplorerConfig) -> None:
        super().__init__(config)
        spaces = config.get_spaces()
        settings = config.settings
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
        self.layers = nn.ModuleList(
            Layer(width, settings.heads, states > 1) for _ in range(settings.layers)
        )
        self.head = OutputLinear(width, 8 + POINTER_CHANNELS)
        self.target = nn.Linear(width, POINTER_CHANNELS)
        self.successor = OutputLinear(width, states)
        if config.exemplars:
            self.exemplars = Exemplars(config.exemplars, states, actions)
            self.recollection = nn.Linear(7, width)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        initialise(module)

    def matrices(self) -> list[nn.Parameter]:
        weights = (*self.layers.parameters(), *self.combine.parameters())
        return [weight for weight in weights if weight.ndim == 2]

    def forward(
        self, seen: Evidence, named: Float[Tensor, " batch"] | None = None
    ) -> Prediction:
        """Where `named` is zero, states and pairs have no identities."""
        if named is None:
            named = self.units.new_full((1,), self.config.identities)
        states = seen.counts.shape[1]
        named = named[:, None, None, None]
        frequencies = seen.next_counts / seen.counts.clamp(min=1)[..., None]
        gain, shift = self.pair.weight.unflatten(0, (states, -1)).chunk(2, dim=-1)
        pairs = self.statistics(self._features(seen, frequencies))
        pairs = pairs + self.action.weight + named * (pairs * gain + shift)
        recalled = self.exemplars(seen) if self.config.exemplars else None
        if recalled:
            pairs = pairs + self.recollection(self._agreement(seen, frequencies, recalled))
        moves = arrivals = None
        if states > 1:
            # Where each pair probably leads, and which were seen to lead to each state.
            moves = (seen.next_counts + self.usual_moves[..., :-1]) / (
                seen.counts[..., None] + 1
            )
            moves = moves.flatten(1, 2)
            arrivals = frequencies.flatten(1, 2).mT
            arrivals = arrivals / (arrivals.sum(dim=-1, keepdim=True) + 0.1)
            pairs = pairs + named * (frequencies @ (3 * self.state.weight))
        pairs = pairs + self.combine(gelu(pairs))
        for layer in self.layers:
            pairs = layer(pairs, moves, arrivals)
        return self._predict(normalise(pairs), named, recalled)

    def _predict(
        self, pairs: Pairs, named: Float[Tensor, "#batch 1 1 1"], recalled: Recollection | None
    ) -> Prediction:
        (_, states, actions, _) = pairs.shape
        (centre, spread, noise) = self.units
        outputs = self.head(pairs)
        reward, doubt, scatter, move_weight, stay, end = outputs[..., :6].unbind(dim=-1)
        rewards = centre.lerp(self.usual_rewards, named[..., 0])
        moves = self.usual_moves
        reward_unit = spread
        if recalled:
            trust, move_trust = (outputs[..., 6:8] + 2).sigmoid().unbind(dim=-1)
            rewards = rewards.lerp(recalled.rewards, trust)
            moves = moves.lerp(recalled.moves, 0.999 * move_trust[..., None])
            reward_unit = spread.lerp(recalled.deviations + 0.02 * spread, trust)
        pointed = outputs[..., 8:].flatten(1, 2) @ self.target(pairs.mean(dim=2)).mT
        logits = pointed.unflatten(1, (states, actions)) + named * self.successor(pairs)
        logits = logits + stay[..., None] * torch.eye(states, device=logits.device)[:, None]
        logits = torch.cat([logits, end[..., None]], dim=-1) + moves.log()
        floor = LEAST_VARIANCE * spread**2
        doubt = reward_unit**2 * doubt.clamp(max=12).exp() + floor
        scatter = noise * scatter.clamp(max=12).exp() + floor
        return Prediction(
            rewards + reward_unit * reward,
            1 / (doubt / scatter + 1 / HEAVIEST),
            1 / ((-move_weight).clamp(max=12).exp() + 1 / HEAVIEST),
            scatter,
            logits.softmax(dim=-1),
        )

    def _agreement(
        self,
        seen: Evidence,
        frequencies: Float[Tensor, "batch state action next_state"],
        recalled: Recollection,
    ) -> Float[Tensor, "batch state action 7"]:
        """What the exemplars say of each pair, and how well that fits its own tally."""
        (centre, spread, noise) = self.units
        moves = recalled.moves[..., :-1]
        error = (seen.means - recalled.rewards) * (
            seen.counts / (noise + 1e-2 * spread**2)
        ).sqrt()
        overlap = ((frequencies - moves) * moves).sum(dim=-1) * seen.counts.sqrt()
        distance = ((frequencies - moves) ** 2).sum(dim=-1) * seen.counts
        features = [
            (recalled.rewards - centre) / spread,
            (recalled.deviations / spread + 0.01).log() / 2,
            *map(torch.asinh, (error, overlap, distance)),
        ]
        breadth = recalled.breadth[:, None, None].expand(*seen.counts.shape, 2) / 3
        return torch.cat([torch.stack(features, dim=-1), breadth], dim=-1)

    def _features(
        self, seen: Evidence, frequencies: Float[Tensor, "batch state action next_state"]
    ) -> Float[Tensor, "batch state action feature"]:
        (centre, spread, noise) = self.units
        known = count_features(seen.counts)
        score = (seen.means - centre) / spread
        others = [
            torch.asinh(seen.deviations / (noise + spread**2).sqrt()),
            frequencies.diagonal(dim1=1, dim2=3).mT,
            frequencies.amax(dim=-1),
            (seen.counts > 0).float(),
            seen.terminal.float(),
        ]
        scores = 2 * torch.asinh(score[..., None] * known)
        return torch.cat([2 * known, scores, torch.stack(others, dim=-1)], dim=-1)
