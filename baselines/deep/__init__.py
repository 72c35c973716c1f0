"""Q-learning with neural networks. Only `agents.py` can be imported without torch."""
