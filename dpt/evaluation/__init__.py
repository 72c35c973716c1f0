"""Tuning, running and statistics. It draws nothing, and loads no model."""
