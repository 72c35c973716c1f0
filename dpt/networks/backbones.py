"""Any causal sequence model, behind one interface: a `transformers` one, or the user's own."""

import inspect
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import torch
from huggingface_hub import constants as hub_constants
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel
from transformers.cache_utils import DynamicLayer
from transformers.integrations import hub_kernels
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from baselines.errors import InputError
from data_gen.io.own_code import blaming, resolve
from dpt.config.checking import suggest
from dpt.config.networks import HUGGING_FACE, SequenceNetwork
from dpt.networks.blocks import KeyValueCache, Tokens
from dpt.networks.causal import BANDED

# What architectures call their cache. RWKV's `state` mixes a batch's tasks, so it rereads.
CACHES = ("cache", "past_key_values", "cache_params")
# Differences below this, relative to the outputs' size, are rounding.
TOLERANCE = 1e-3


class Backbone(nn.Module):
    """Maps tokens to as many outputs, each of which depends on no later token."""

    net: Any

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    @abstractmethod
    def extend(self, tokens: Tokens, state: Any) -> tuple[Tokens, Any]:
        """Return the outputs for more tokens, and a state that holds them too.

        The first state is None.
        """

    def matrices(self) -> list[nn.Parameter]:
        return [
            weight
            for module in self.modules()
            for name, weight in module.named_parameters(recurse=False)
            if "weight" in name and weight.ndim == 2 and not isinstance(module, nn.Embedding)
        ]

    def _reread(self, tokens: Tokens, earlier: Tokens | None) -> tuple[Tokens, Tokens]:
        """`extend`, for a backbone without a cache."""
        whole = tokens if earlier is None else torch.cat([earlier, tokens], dim=1)
        return self(whole)[:, -tokens.shape[1] :], whole


class OwnBackbone(Backbone):
    """`Net(width, layers)`. With a method `extend` like ours, acting rereads nothing."""

    def __init__(self, settings: SequenceNetwork) -> None:
        super().__init__(settings.backbone)
        with blaming(self.name):
            self.net = resolve(self.name)(settings.width, settings.layers, **settings.arguments)
        if not isinstance(self.net, nn.Module):
            raise InputError(
                f"{self.name} must be a torch.nn.Module, built from (width, layers)"
            )
        if any(map(nn.parameter.is_lazy, self.parameters())):
            self(torch.zeros(2, 2, settings.width))

    def forward(self, tokens: Tokens) -> Tokens:
        with blaming(self.name):
            return self._checked(self.net(tokens), tokens)

    def extend(self, tokens: Tokens, state: Any) -> tuple[Tokens, Any]:
        if not hasattr(self.net, "extend"):
            return self._reread(tokens, state)
        with blaming(self.name):
            outputs, state = self.net.extend(tokens, state)
        return self._checked(outputs, tokens), state

    def _checked(self, outputs: Any, tokens: Tokens) -> Tokens:
        if not isinstance(outputs, Tensor) or outputs.shape != tokens.shape:
            found = (
                tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            )
            raise InputError(
                f"{self.name} must return a tensor in the shape of its tokens, "
                f"{tuple(tokens.shape)}, and gave {found}"
            )
        return outputs


class HuggingFaceBackbone(Backbone):
    """Built from a configuration alone, so nothing is downloaded."""

    def __init__(self, settings: SequenceNetwork, positions: int) -> None:
        super().__init__(settings.backbone)
        self.positions = positions
        with blaming(self.name), _without_downloads():
            self.net = AutoModel.from_config(_configuration(settings, positions))
            # Our tokens take the place of its vocabulary.
            self.net.get_input_embeddings().requires_grad_(False)
        if self.net.is_backend_compatible() and self.net.config._attn_implementation == "sdpa":
            self.net.set_attn_implementation(BANDED)
        self.takes = inspect.signature(self.net.forward).parameters
        self.cache_name = next((name for name in CACHES if name in self.takes), None)

    def forward(self, tokens: Tokens) -> Tokens:
        return self._run(tokens, 0, use_cache=False).last_hidden_state

    def extend(self, tokens: Tokens, state: Any) -> tuple[Tokens, Any]:
        if self.cache_name is None:
            return self._reread(tokens, state)
        (cache, start) = state or (None, 0)
        outputs = []
        # Recurrent architectures continue a cache by only one token at a time.
        for part in tokens.split(1 if start else tokens.shape[1], dim=1):
            result = self._run(part, start, use_cache=True, **{self.cache_name: cache})
            with blaming(self.name):
                cache = result[self.cache_name]
            if not start and hasattr(cache, "layers"):
                cache.layers = [
                    _growing_in_place(each, self.positions) for each in cache.layers
                ]
            outputs.append(result.last_hidden_state)
            start += part.shape[1]
        return torch.cat(outputs, dim=1), (cache, start)

    def _run(self, tokens: Tokens, start: int, **keywords: Any) -> Any:
        if "position_ids" in self.takes:
            # A run that is longer than any in training repeats the last position.
            places = start + torch.arange(tokens.shape[1], device=tokens.device)
            keywords["position_ids"] = places.clamp(max=self.positions - 1)[None]
            # Without a mask, repeated positions would be taken for packed sequences.
            if start + tokens.shape[1] > self.positions:
                keywords["attention_mask"] = tokens.new_ones(
                    len(tokens), start + tokens.shape[1]
                )
        with blaming(self.name), _without_downloads():
            return self.net(inputs_embeds=tokens, **keywords)


@contextmanager
def _without_downloads() -> Iterator[None]:
    """Some architectures fetch a kernel from the Hub and run it, as RWKV does on CUDA.

    Told that there is none, they use their plain torch code.
    """

    def refuse(name: str, *args: Any, **kwargs: Any) -> NoReturn:
        raise FileNotFoundError(f"dpt does not download the kernel {name}")

    replacements = [
        (hub_kernels, "get_kernel", refuse),
        # Modules that imported the first by name still come through this one.
        (hub_kernels, "get_kernel_hub", refuse),
        (hub_constants, "HF_HUB_OFFLINE", True),
    ]
    before = [(module, name, getattr(module, name, None)) for module, name, _ in replacements]
    try:
        for module, name, value in replacements:
            setattr(module, name, value)
        yield
    finally:
        for module, name, value in before:
            setattr(module, name, value)


class _InPlaceLayer(DynamicLayer):
    """The library's copies all of its cache for every token, which takes most of a step."""

    held: KeyValueCache

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        self.keys, self.values = self.held.extend(torch.stack([key_states, value_states]))
        return self.keys, self.values


def _growing_in_place(layer: Any, capacity: int) -> Any:
    if type(layer) is not DynamicLayer or layer.keys is None or layer.values is None:
        return layer
    if layer.keys.shape != layer.values.shape:
        return layer
    faster = _InPlaceLayer()
    vars(faster).update(vars(layer), held=KeyValueCache(capacity))
    faster.update(layer.keys, layer.values)
    return faster


def _configuration(settings: SequenceNetwork, positions: int) -> Any:
    name = settings.backbone.removeprefix(HUGGING_FACE)
    if name not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        hint = suggest(name, MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, HUGGING_FACE)[:80]
        raise InputError(f"transformers has no causal architecture named {name}; {hint}")
    usual = AutoConfig.for_model(name)
    width = settings.width
    heads = settings.heads
    if usual.is_encoder_decoder or usual.get_text_config() is not usual:
        raise InputError(f"{settings.backbone} is more than one causal sequence model")
    known = {key for key in usual.to_dict() if not key.startswith("_")}
    sizes: dict[str, Any] = {
        **dict.fromkeys(("hidden_size", "word_embed_proj_dim", "attention_hidden_size"), width),
        **dict.fromkeys(("num_attention_heads", "num_key_value_heads", "num_heads"), heads),
        **dict.fromkeys(("intermediate_size", "ffn_dim", "moe_intermediate_size"), 4 * width),
        **dict.fromkeys(("head_dim", "rotary_dim"), width // heads),
        **dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), 0),
        **{
            key: 0.0
            for key in known
            if "drop" in key and isinstance(getattr(usual, key), float)
        },
        "num_hidden_layers": settings.layers,
        "max_position_embeddings": positions,
        "context_length": positions,
        "vocab_size": 2,
        "n_groups": 1,
        # Mamba's own scan has a backward pass that is quadratic in the length.
        "use_mambapy": True,
    }
    if getattr(usual, "activation_function", None) == "gelu_new":
        # The same function, in one kernel instead of eight.
        sizes["activation_function"] = "gelu_pytorch_tanh"
    if "expand" in known:
        # A state-space model derives its inner sizes.
        sizes |= {"head_dim": usual.expand * width // heads, "time_step_rank": "auto"}
        del sizes["intermediate_size"]
    # Other keys can name code to fetch, and a checkpoint must not choose that.
    for key in settings.arguments.keys() - known - usual.attribute_map.keys():
        hint = suggest(key, known)[:200]
        raise InputError(f"{settings.backbone} has no setting model.arguments.{key}; {hint}")
    named = {usual.attribute_map.get(k, k): v for k, v in (sizes | settings.arguments).items()}
    return AutoConfig.for_model(name, **{k: v for k, v in named.items() if k in known})


def build_backbone(settings: SequenceNetwork, positions: int) -> Backbone:
    return (
        OwnBackbone(settings) if settings.is_own else HuggingFaceBackbone(settings, positions)
    )


@torch.no_grad()
def check_backbone(settings: SequenceNetwork, positions: int) -> None:
    """Refuse one whose outputs depend on later tokens, on other tasks, or on its cache."""
    trial = build_backbone(settings, positions)
    name = settings.backbone
    # A layer that starts at zero would hide what it reads.
    for weight in trial.parameters():
        weight.add_(0.1 * torch.randn_like(weight))

    def outputs(tokens: Tokens) -> Tokens:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return trial(tokens.clone())

    for mode, size in ((True, 9), (True, min(max(positions, 9), 1024)), (False, 9)):
        trial.train(mode)
        tokens = torch.randn(3, size, settings.width)
        expected = outputs(tokens)
        if not expected.isfinite().all():
            raise InputError(f"{name} gives outputs that are not finite, before any training")
        for cut in sorted({1, 2, size // 2, size - 1}):
            changed = tokens.clone()
            changed[:, cut:] = 3 * torch.randn_like(changed[:, cut:])
            if differs(outputs(changed)[:, :cut], expected[:, :cut], TOLERANCE / 100):
                raise InputError(
                    f"{name} looks ahead: its outputs for the first {cut} of {size} tokens "
                    "change with the later ones, so it would learn from the future"
                )
        changed = torch.stack([tokens[0] + 1, tokens[1], tokens[2] - 1])
        if differs(outputs(changed)[1], expected[1]):
            raise InputError(
                f"{name} mixes the tasks of a batch; its tokens are (batch, tokens, width), "
                "so it may need batch_first=True"
            )
    stepped = []
    state = None
    for part in tokens.split([4, 1, 1, 3], dim=1):
        new, state = trial.extend(part, state)
        stepped.append(new)
    if differs(torch.cat(stepped, dim=1), expected):
        raise InputError(f"{name} gives other outputs token by token than all at once")


def differs(found: Tensor, expected: Tensor, tolerance: float = TOLERANCE) -> bool:
    atol = tolerance * float(expected.abs().max())
    return found.shape != expected.shape or not torch.allclose(found, expected, 0, atol)
