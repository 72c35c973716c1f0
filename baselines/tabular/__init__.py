"""Agents for MDPs with finitely many states and actions."""
