"""The base of every model that a checkpoint holds."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

from torch import nn
from transformers import PreTrainedModel
from transformers.utils import logging

from baselines.errors import InputError

# Saving or loading takes milliseconds, and its bar would break up ours.
logging.disable_progress_bar()


class StoredModel(PreTrainedModel):
    """Its configuration must have the `spaces` of its tasks."""

    config: Any

    def matrices(self) -> list[nn.Parameter]:
        """Return the hidden layers' weights, which Muon trains. AdamW trains the rest."""
        return []

    def complete_config(self) -> None:
        """Note what loading will need, just before the model is saved."""
        self.config.architectures = [type(self).__name__]
        self.config.dtype = self.dtype

    @classmethod
    def load(cls, folder: Path, trust: Collection[str]) -> Self:
        """`trust` holds the import paths of the user's code that loading may run."""
        loaded: Any = cls.from_pretrained(
            folder, output_loading_info=True, use_safetensors=True
        )
        model, info = loaded
        # The library only warns of these.
        if unmatched := sorted({*info["missing_keys"], *info["unexpected_keys"]}):
            raise InputError(f"checkpoint {folder} does not match the model at {unmatched[0]}")
        return model
