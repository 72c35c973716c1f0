"""Q-learning with neural networks. Start at `agents.py`, which does not import torch."""
