"""Replay on the Open Bandit Dataset."""
