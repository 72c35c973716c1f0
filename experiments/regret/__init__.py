"""Every shipped checkpoint beside every baseline."""
