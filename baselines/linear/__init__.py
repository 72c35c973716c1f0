"""Agents for bandits whose rewards are linear in known features."""
