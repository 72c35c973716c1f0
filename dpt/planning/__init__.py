"""What the explorer and the generalist share: a predicted task, and a planner."""
