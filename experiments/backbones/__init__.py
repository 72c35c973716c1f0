"""Our network against other backbones, at equal training time."""
