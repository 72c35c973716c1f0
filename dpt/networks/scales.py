"""The unit of a network's logits, and the length of run that it plans for."""

from dpt.config.networks import Network

# Turns predicted rewards into logits, as in Mukherjee et al. (2024).
REWARD_TEMPERATURE = 0.05


def logit_unit(settings: Network) -> float:
    return REWARD_TEMPERATURE if settings.predicts == "reward" else 1


def extended(planned: int, taken: int) -> int:
    """A run that outlasts its plan is expected to go on for as long again."""
    return planned << (taken // planned).bit_length()
