"""The base of every model that a checkpoint holds."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import safetensors.torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import SAFE_WEIGHTS_NAME, logging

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

    def with_weights(self, weights: Mapping[str, Tensor], owner: str) -> Self:
        """Take the weights of `owner`, such as a checkpoint, if they fit the user's code."""
        try:
            self.load_state_dict(weights)
        except RuntimeError as error:
            cause = str(error).splitlines()[-1].strip()
            raise InputError(
                f"{owner} does not match the network that its code builds for loading: {cause}"
            ) from None
        return self.eval()


def stored_weights(folder: Path) -> dict[str, Tensor]:
    return safetensors.torch.load_file(folder / SAFE_WEIGHTS_NAME)
