"""Supervised pretraining."""
