"""DPT, Algorithm Distillation, RL² and the explorer, at equal training time."""
