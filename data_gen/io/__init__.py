"""Plumbing: files, locks, workers, progress, and users' code and tables."""
