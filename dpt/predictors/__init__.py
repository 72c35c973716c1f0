"""What DPT, Algorithm Distillation and RL² share: a network that outputs the next action."""
