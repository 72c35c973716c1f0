"""Causal attention for `transformers` backbones, without most of the work that it masks."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

BANDED = "banded_sdpa"
# Torch's CPU kernel skips masked keys only 512 at a time, which suffices for long sequences.
BAND = 128
LONGEST = 1024


def banded_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **keywords: Any,
) -> tuple[Tensor, None]:
    """Give each band of queries only the keys up to its last."""
    length = query.shape[2]
    mask = attention_mask
    is_causal = keywords.get("is_causal", getattr(module, "is_causal", True))
    is_plain = is_causal and mask is None and keywords.get("position_bias") is None
    if not (is_plain and query.is_cpu and BAND < length == key.shape[2] <= LONGEST):
        return sdpa_attention_forward(module, query, key, value, mask, **keywords)
    hidden = query.new_full((length, length), -torch.inf).triu(1)
    found = []
    end = 0
    for band in query.split(BAND, dim=2):
        start = end
        end = end + band.shape[2]
        seen = key[:, :, :end], value[:, :, :end], hidden[start:end, :end]
        found.append(sdpa_attention_forward(module, band, *seen, **keywords)[0])
    return torch.cat(found, dim=1), None


AttentionInterface.register(BANDED, banded_attention)
AttentionMaskInterface.register(BANDED, sdpa_mask)
