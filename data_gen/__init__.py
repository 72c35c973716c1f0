"""What the world is, and what happened in it: tasks, rollouts, labels and datasets."""
