"""The scripts behind our published results. Run them as modules, from the clone."""
