"""Backbones and losses as users write them, right and wrong."""

import torch
from torch import nn


class Running(nn.Module):
    """The mean of the tokens so far. It has no cache, and drops out."""

    def __init__(self, width, layers, dropout=0.2):
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Dropout(dropout))

    def forward(self, tokens):
        counts = torch.arange(1, tokens.shape[1] + 1, device=tokens.device)[:, None]
        return tokens + self.mix(tokens).cumsum(dim=1) / counts


class Unmasked(nn.TransformerEncoderLayer):
    def __init__(self, width, layers):
        super().__init__(width, 1, batch_first=True)


class PeeksOneAhead(nn.Module):
    """Its weights start at zero, so at first it shows no sign of it."""

    def __init__(self, width, layers):
        super().__init__()
        self.gate = nn.Parameter(torch.zeros(width))

    def forward(self, tokens):
        return tokens + self.gate * nn.functional.pad(tokens[:, 1:], (0, 0, 0, 1))


class BatchNormed(nn.BatchNorm1d):
    """It looks ahead only while it trains."""

    def __init__(self, width, layers):
        super().__init__(width)

    def forward(self, tokens):
        return super().forward(tokens.mT).mT


class TimeFirst(nn.GRU):
    def __init__(self, width, layers):
        super().__init__(width, width, layers)

    def forward(self, tokens):
        return super().forward(tokens)[0]


class GivesATuple(nn.GRU):
    def __init__(self, width, layers):
        super().__init__(width, width, layers, batch_first=True)


class Forgets(Running):
    def extend(self, tokens, state):
        return self(tokens), None


class Overflows(Running):
    def forward(self, tokens):
        return tokens / 0


class Lazy(nn.LazyLinear):
    def __init__(self, width, layers):
        super().__init__(width)


def doubled(logits, target):
    return 2 * nn.functional.cross_entropy(logits, target)


def unreduced(logits, target):
    return (logits - target) ** 2


def detached(logits, target):
    return logits.detach().mean()
