"""Gymnasium, both ways: its environments as families, and our families as environments.

Inward, `family` starts from a `probe`, and steps a `table` that passed its `trial`, or else
`live` environments. Outward, `export` steps a family's batch of one task.
"""
