"""Our tokens and our head, around any backbone."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers.utils import cached_file

from baselines.errors import InputError
from dpt.config.networks import SequenceNetwork
from dpt.networks.backbones import build_backbone, differs
from dpt.networks.blocks import Tokens, initialise, normalise
from dpt.networks.config import DecisionPretrainedConfig
from dpt.networks.inputs import Answer, Logits, Queries, Transitions
from dpt.networks.pretrained import StoredModel
from dpt.networks.transitions import TransitionEncoding


class SequenceConfig(DecisionPretrainedConfig):
    model_type = "decision_pretrained_sequence"

    def __init__(
        self, positions: int = 1, probe: list[float] | None = None, **kwargs: Any
    ) -> None:
        # The tokens of a training history.
        self.positions = positions
        # What the backbone made of some fixed tokens, as it was saved.
        self.probe = probe
        super().__init__(**kwargs)


class SequenceModel(StoredModel):
    """Token t holds the transition before step t, and its output is that step's policy.

    Each token also holds the present state and step. In the paper's layout only the first
    does: it is one query, which every later output answers with more context.
    """

    config: SequenceConfig
    config_class = SequenceConfig
    main_input_name = "context"

    def __init__(self, config: SequenceConfig, trust: Collection[str] = ()) -> None:
        super().__init__(config)
        settings = config.settings
        assert isinstance(settings, SequenceNetwork)
        settings.require_trust(trust)
        self.settings = settings
        self.encoding = TransitionEncoding(config)
        self.backbone = build_backbone(settings, config.positions)
        self.encoding.apply(initialise)
        self.post_init()

    def init_weights(self) -> None:
        """A backbone knows best how it should start."""

    def matrices(self) -> list[nn.Parameter]:
        return self.backbone.matrices()

    def forward(self, context: Transitions, queries: Queries) -> Logits:
        return self.respond(context, queries).logits

    def respond(self, context: Transitions, queries: Queries) -> Answer:
        """Interleaved queries must be steps of the context, which runs through the last."""
        length = context.action.shape[1]
        device = context.action.device
        times = queries.context_lengths[..., None]
        time = torch.arange(length, device=device).expand(len(times), -1)
        sooner = (times[:, :1, 0] - time) / self.encoding.period
        left = (queries.episodes_left[:, :1] + sooner).clamp(min=1)
        if queries.steps is None:
            asked = self.ask(context.state, time, left)
            times = times + torch.arange(queries.actions.shape[-1], device=device)
        else:
            asked = self.ask(queries.states[:, 0], queries.steps[:, None], left[:, :1])
        tokens = pad(self.encoding.embed_context(context, 0), (0, 0, 1, 0))[:, :length]
        outputs = self.backbone(self.join(tokens, asked, start=0))
        rows = torch.arange(len(times), device=device)[:, None, None]
        return self.read_out(outputs[rows, times], queries.action_features)

    def ask(
        self, states: Tensor, time: Int[Tensor, "batch time"], left: Float[Tensor, "batch time"]
    ) -> Tokens:
        """Embed each state as a query of its own."""
        lengths = time * (self.settings.layout == "interleaved")
        alone = Queries(states[:, :, None], torch.zeros_like(time)[..., None], lengths, left)
        step = self.encoding.step(time % self.encoding.period)
        return self.encoding.embed_queries(alone, None, 0)[:, :, 0] + step

    def join(self, transitions: Tokens, asked: Tokens, start: int) -> Tokens:
        """Return the tokens from `start` on."""
        if self.settings.layout == "interleaved":
            return transitions + asked
        return transitions + pad(asked[:, :1], (0, 0, 0, transitions.shape[1] - 1)) * (
            start == 0
        )

    def read_out(self, outputs: Tensor, action_features: Tensor | None) -> Answer:
        hidden = normalise(outputs)
        return Answer(self.encoding.read_out(hidden, action_features), hidden)

    @torch.no_grad()
    def probe(self) -> Float[Tensor, " width"]:
        was_training = self.training
        width = self.settings.width
        tokens = torch.arange(8.0 * width, device=self.device).sin().reshape(1, 8, width)
        found = self.eval().backbone(tokens)[0, -1].cpu()
        self.train(was_training)
        return found

    def complete_config(self) -> None:
        super().complete_config()
        self.config.probe = self.probe().tolist()

    @classmethod
    def load(cls, folder: Path, trust: Collection[str]) -> Self:
        return cls.from_pretrained(folder, trust=trust)

    @classmethod
    def from_pretrained(cls, folder: Any, *_: Any, **keywords: Any) -> Self:  # type: ignore[override]
        """The library's way would leave a backbone's unsaved buffers uninitialised."""
        config = keywords.get("config") or SequenceConfig.from_pretrained(folder)
        with torch.random.fork_rng(devices=[]):
            model = cls(config, keywords.get("trust", ()))
        weights = safetensors.torch.load_file(
            Path(str(cached_file(folder, "model.safetensors")))
        )
        changed = f"{model.settings.backbone} has changed since checkpoint {folder} was saved"
        try:
            model.load_state_dict(weights)
        except RuntimeError as error:
            raise InputError(f"{changed}: {str(error).splitlines()[1].strip()[:200]}") from None
        if config.probe and differs(model.probe(), torch.tensor(config.probe), 0.01):
            raise InputError(f"{changed}: the same weights give other outputs")
        return model.eval()
