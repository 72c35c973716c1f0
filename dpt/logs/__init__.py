"""The user's own logs: what a model would do next, and what agents would have earned."""
