"""Histories on disk."""
