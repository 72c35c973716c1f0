"""Gymnasium, both ways: its environments as families, and our families as environments."""
