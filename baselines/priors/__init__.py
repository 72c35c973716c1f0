"""Priors over tasks. Each samples its own posterior, given a tally."""
