"""Agents for multi-armed bandits."""
