"""Bandits that are decided in batches, as A/B tests are.

Here the task axis comes last, since NumPy is slow to reduce over a short last axis.
"""
